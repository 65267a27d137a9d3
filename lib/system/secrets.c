/* Finds passwords and tokens in a command line or a message, by their flags, their shapes and the
 * environment.
 */
#include "system/secrets.h"

#include "base/text.h"

#include <string.h>
#include <unistd.h>

#define MASK "***"
#define NAME_BYTES 128
/* More than any caller keeps, so that a secret is still whole when it is looked for. */
#define LINE_BYTES 4096
#define SEPARATORS " \t\n=:&?,\"'()[]"
#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS CAPITALS "abcdefghijklmnopqrstuvwxyz"
/* API keys without a prefix are this long or longer. Commit hashes get masked too. */
#define RANDOM_WORD_BYTES 32
#define BASE64_WORD_BYTES 40
/* A shorter value, such as "1" or "false", is a switch. */
#define SHORTEST_SECRET_VALUE 6

/* What the previous argument says about this one. */
enum flag {
    FLAG_NONE,
    FLAG_LOGIN,    /* -u NAME:PASSWORD */
    FLAG_PASSWORD, /* -p PASSWORD, which may as well be a port, a probability or a path */
};

struct masking {
    char *buffer;
    size_t size;
    enum flag flag;
    bool has_login;
    bool is_message; /* whose words after a secret may tell the cause */
};

/* Any part of a name. "tokenizer" and "max_tokens" are masked too, which costs little. */
static const char secret_names[][12] = {"secret",    "passw",  "pwd",    "passphrase",
                                        "token",     "key",    "auth",   "cred",
                                        "signature", "cookie", "bearer", "webhook"};
/* Too short to look for inside words, so only as a name's last part: db_pw, --pat. */
static const char secret_endings[][4] = {"pw", "pat", "pin", "sig", "jwt", "otp", "sas", "dsn"};
static const char login_names[][12] = {"user", "login", "account", "basic", "proxy"};
/* How well-known services' tokens begin. */
static const char secret_starts[][12] = {"hf_",  "sk-",    "ghp_", "gho_", "ghs_", "github_pat_",
                                         "AKIA", "glpat-", "xox",  "eyJ",  "AIza"};

static bool has_any(const char *name, size_t length, const char (*parts)[12], size_t count)
{
    char lower[NAME_BYTES] = "";
    for (size_t i = 0; i < length && i + 1 < sizeof(lower); i++)
        lower[i] = (char)(name[i] | 0x20);
    for (size_t i = 0; i < count; i++) {
        if (strstr(lower, parts[i]))
            return true;
    }
    return false;
}

static bool is_word(const char *text, size_t length, const char *lower)
{
    size_t same = 0;
    while (same < length && (text[same] | 0x20) == lower[same])
        same++;
    return same == length && !lower[same];
}

static bool names_secret(const char *name, size_t length)
{
    size_t last = length;
    while (last > 0 && strchr(LETTERS, name[last - 1]))
        last--;
    for (size_t i = 0; i < COUNT_OF(secret_endings); i++) {
        if (is_word(name + last, length - last, secret_endings[i]))
            return true;
    }
    return has_any(name, length, secret_names, COUNT_OF(secret_names)) ||
           (length >= 4 && is_word(name + length - 4, 4, "pass"));
}

static enum flag flag_of(const char *word, size_t length)
{
    if (is_word(word, length, "-u") || is_word(word, length, "-a") ||
        has_any(word, length, login_names, COUNT_OF(login_names)))
        return FLAG_LOGIN;
    return is_word(word, length, "-p") ? FLAG_PASSWORD : FLAG_NONE;
}

static bool looks_secret(const char *word, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(secret_starts); i++) {
        if (length >= 16 && text_starts_with(word, secret_starts[i]) && !memchr(word, '/', length))
            return true;
    }
    return length >= RANDOM_WORD_BYTES && strspn(word, LETTERS DIGITS) >= length &&
           strcspn(word, DIGITS) < length && strcspn(word, LETTERS) < length;
}

/* A line of a private key, or a key of AWS. A path has the same letters, but few capitals. */
static bool looks_like_base64(const char *word, size_t length)
{
    if (length < BASE64_WORD_BYTES || strspn(word, LETTERS DIGITS "+/") < length ||
        strcspn(word, DIGITS "+/") >= length)
        return false;
    size_t capitals = 0;
    for (size_t i = 0; i < length; i++)
        capitals += word[i] >= 'A' && word[i] <= 'Z';
    return capitals >= length / 5;
}

/* Where a password starts that only a flag gives away: in this word, or past its colon. */
static const char *find_password(struct masking *masking, const char *word, size_t length)
{
    enum flag flag = masking->flag;
    bool is_short_flag = length >= 2 && word[0] == '-' && word[1] != '-';
    bool has_user_attached = is_short_flag && length > 2 && (word[1] | 0x20) == 'u';
    masking->flag = flag_of(word, length);
    masking->has_login |= has_user_attached || (word[0] == '-' && masking->flag == FLAG_LOGIN);
    if ((flag == FLAG_LOGIN || has_user_attached) && word[length] == ':' &&
        !text_starts_with(word + length, "://"))
        return word + length + 1;
    if (flag == FLAG_PASSWORD && !strchr("-/.", word[0]) && strspn(word, DIGITS ".") < length)
        return word;
    /* mysql's -pPASSWORD. Without a user beside it, it is likelier a flag such as -phase. */
    return masking->has_login && is_short_flag && length > 2 && word[1] == 'p' ? word + 2 : NULL;
}

static bool ends_with_word(const char *name, size_t length, const char *lower)
{
    size_t tail = strlen(lower);
    return length > tail && is_word(name + length - tail, tail, lower);
}

/* "KeyError: 'x'", "key.dtype: half", "max_tokens=4096" and the "keys:" that ranks waited for in
 * PyTorch's store give nothing away. */
static bool is_harmless(const char *name, size_t length, const char *value)
{
    static const char *const endings[] = {"error", "dtype", "device", "shape", "size"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (ends_with_word(name, length, endings[i]))
            return true;
    }
    value += strspn(value, " ");
    size_t digits = strspn(value, DIGITS);
    return (is_word(name, length, "keys") && *value == '/') ||
           (ends_with_word(name, length, "tokens") && digits && !strspn(value + digits, LETTERS));
}

/* Copies one argument up to where a secret starts, and returns whether one did. All the rest of the
 * argument is masked with it, as nothing tells where a quoted value ends. */
static bool copy_until_secret(const char *at, struct masking *masking)
{
    char *buffer = masking->buffer;
    size_t size = masking->size;
    while (*at) {
        size_t length = strcspn(at, SEPARATORS);
        if (looks_secret(at, length) || (masking->is_message && looks_like_base64(at, length))) {
            if (!masking->is_message)
                return true;
            text_append(buffer, size, MASK);
            at += length;
            continue;
        }
        const char *password = length || *at == ':' ? find_password(masking, at, length) : NULL;
        if (password) {
            text_append(buffer, size, "%.*s", (int)(password - at), at);
            return true;
        }
        const char *after = at + length + strspn(at + length, "\"']");
        const char *sign = after + strspn(after, " ");
        after = *sign == '=' || *sign == ':' ? sign : after;
        /* A message may have a command as Python's list: ['--token', 'x']. */
        bool has_value = *after == '=' || *after == ':' ||
                         ((*after == ' ' || *after == ',') && at[0] == '-') ||
                         (*after == ' ' && is_word(at, length, "bearer"));
        if (text_starts_with(after, "://")) {
            after += strlen("://");
            text_append(buffer, size, "%.*s", (int)(after - at), at);
            const char *user_end = memrchr(after, '@', strcspn(after, " "));
            text_append(buffer, size, "%s", user_end ? MASK : "");
            at = user_end ? user_end : after;
            continue;
        }
        /* user:password@host */
        if (*after == ':' && after[1 + strcspn(after + 1, " /@")] == '@') {
            text_append(buffer, size, "%.*s:", (int)(after - at), at);
            return true;
        }
        /* After an opening quote, this is the next word's first letter. */
        after += *after && strchr(SEPARATORS, *after);
        text_append(buffer, size, "%.*s", (int)(after - at), at);
        if (has_value && names_secret(at, length) &&
            !(masking->is_message && is_harmless(at, length, after)))
            return true;
        at = after;
    }
    return false;
}

/* Where the argument first has the value of a variable with a secret's name: train $HF_TOKEN. */
static const char *find_secret_value(const char *argument)
{
    const char *first = NULL;
    for (char **variable = environ; variable && *variable; variable++) {
        const char *value = strchr(*variable, '=');
        if (!value++ || strlen(value) < SHORTEST_SECRET_VALUE || value[0] == '/')
            continue;
        const char *found = strstr(argument, value);
        if (found && (!first || found < first) && names_secret(*variable, value - 1 - *variable))
            first = found;
    }
    return first;
}

static bool copy_argument(const char *argument, struct masking *masking)
{
    size_t start = strlen(masking->buffer);
    bool is_cut = copy_until_secret(argument, masking);
    const char *value = find_secret_value(argument);
    if (!value)
        return is_cut;
    /* The copy may be shorter than the argument, by a URL's user, or by the buffer's end. */
    char *copy = masking->buffer + start;
    while (argument < value && *copy == *argument++)
        copy++;
    *copy = '\0';
    return true;
}

void secrets_mask_command(const char *arguments, size_t length, char *buffer, size_t size)
{
    struct masking masking = {.buffer = buffer, .size = size};
    buffer[0] = '\0';
    bool after_secret_flag = false;
    for (const char *at = arguments; at < arguments + length; at += strlen(at) + 1) {
        if (at != arguments)
            text_append(buffer, size, " ");
        if (after_secret_flag || copy_argument(at, &masking)) {
            text_append(buffer, size, MASK);
            masking.flag = FLAG_NONE;
        }
        /* A flag, or a key in capitals as yacs takes it: DB.PASSWORD x. */
        bool is_name = at[0] == '-' || !at[strspn(at, CAPITALS "_.")];
        after_secret_flag = is_name && !strchr(at, '=') && names_secret(at, strlen(at));
    }
}

void secrets_append_line(const char *text, const char *separator, char *buffer, size_t size)
{
    char line[LINE_BYTES];
    size_t length = strcspn(text, "\n");
    if (strspn(text, " \t\r") >= length || strlen(buffer) + 1 >= size)
        return;
    TEXT_SET(line, "%.*s", (int)min_of((int64_t)length, LINE_BYTES), text);
    text_join(buffer, size, separator, "%s", "");
    if (copy_argument(line, &(struct masking){.buffer = buffer, .size = size, .is_message = true}))
        text_append(buffer, size, MASK);
}
