/* An exception or the end of stderr, judged as a run's verdict needs it. */
#include "unit.h"

#include "diagnosis/text/sentences.h"
#include "logs/judge.h"

#include <string.h>

static struct verdict verdict;

static enum log_certainty judge(const char *text)
{
    return log_judge(text, strlen(text), "its exception", &verdict);
}

static void assert_detail(size_t index, const char *expected)
{
    struct sentence line;
    assert_true(sentence_of_detail(&verdict, index, &line));
    assert_string_equal(line.text, expected);
}

TEST(a_message_that_names_its_cause_is_certain)
{
    assert_int_equal(judge("KeyError: 'a'\nAssertionError: Torch not compiled with CUDA enabled"),
                     LOG_SHOWN);
    assert_int_equal(verdict.cause, CAUSE_CPU_ONLY_BUILD);
    assert_string_equal(sentence_of_cause(&verdict).text,
                        "its exception says that this build has no CUDA support");
    assert_detail(0, "\"Torch not compiled with CUDA enabled\"");
    assert_non_null(strstr(sentence_of(&verdict, PART_FIX).text, "download.pytorch.org"));
}

TEST(a_vague_status_is_uncertain_and_names_its_rivals)
{
    assert_int_equal(judge("RuntimeError: CUDA error: unspecified launch failure\n"), LOG_POSSIBLE);
    assert_false(verdict_is_certain(&verdict));
    assert_detail(1, "the same words also fit hardware-fault, driver-state");
}

TEST(the_line_of_a_kill_is_quoted)
{
    assert_int_equal(judge("a\nslurmstepd: Exceeded job memory limit\nb\n"), LOG_SHOWN);
    assert_detail(0, "\"slurmstepd: Exceeded job memory limit\"");
}

TEST(echoes_and_warnings_are_told_from_causes)
{
    assert_int_equal(judge("Watchdog caught collective operation timeout"), LOG_ECHO);
    assert_int_equal(judge("no CUDA-capable device is detected\n"), LOG_SURVIVABLE);
    assert_int_equal(judge("RuntimeError: no CUDA-capable device is detected\n"), LOG_LIKELY);
    assert_int_equal(judge(""), LOG_NOTHING);
    assert_int_equal(verdict.statement_count, 0);
}

MAIN(RUN(a_message_that_names_its_cause_is_certain),
     RUN(a_vague_status_is_uncertain_and_names_its_rivals), RUN(the_line_of_a_kill_is_quoted),
     RUN(echoes_and_warnings_are_told_from_causes))
