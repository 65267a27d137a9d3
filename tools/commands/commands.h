/* The subcommands of cuwhy. Each takes the arguments from its own name on, and returns the exit
 * status. */
#ifndef TOOLS_COMMANDS_COMMANDS_H
#define TOOLS_COMMANDS_COMMANDS_H

int command_run(int argc, char **argv);
int command_report(int argc, char **argv);
int command_top(int argc, char **argv);
int command_export(int argc, char **argv);
int command_check(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_explain(int argc, char **argv);

#endif
