#include "terminal.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>

#include "failure.h"
#include "os/system.h"

enum { BAR_WIDTH = 24, QUIET_MICROSECONDS = 250000, REDRAW_MICROSECONDS = 100000 };

static bool is_capable(FILE *stream)
{
    static signed char known[2]; /* 0 until asked */
    signed char *answer = &known[stream == stderr];
    if (!*answer)
        *answer = is_terminal(stream) && g_strcmp0(getenv("TERM"), "dumb") != 0 ? 1 : -1;
    return *answer > 0;
}

const char *style(FILE *stream, text_style wanted)
{
    static const char *const sequences[] = {[STYLE_PLAIN] = "\033[0m",
                                            [STYLE_STRONG] = "\033[1m",
                                            [STYLE_NAME] = "\033[35m",
                                            [STYLE_ERROR] = "\033[1;31m"};
    if (!is_capable(stream))
        return "";
    const char *refusal = getenv("NO_COLOR");
    return refusal && *refusal ? "" : sequences[wanted];
}

static bool is_bar_shown;

static bool is_time_to_draw(void)
{
    static gint64 start, drawn;
    const gint64 now = g_get_monotonic_time();
    start = start ? start : now;
    if (!is_capable(stderr) || now - start < QUIET_MICROSECONDS ||
        (is_bar_shown && now - drawn < REDRAW_MICROSECONDS))
        return false;
    is_bar_shown = true;
    drawn = now;
    return true;
}

static void draw_bar(double done, size_t total, const char *things)
{
    const double share = done / (double)total;
    char bar[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < share * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, "\r[%s] %3.0f%%  %zu of %zu %s\033[K", bar, 100 * share, (size_t)done, total,
            things);
}

void show_progress(double done, size_t total)
{
    if (is_time_to_draw())
        draw_bar(done, total, "files");
}

void show_page_progress(int64_t done, int64_t total)
{
    if (!is_time_to_draw())
        return;
    if (total > 0)
        draw_bar((double)done, (size_t)total, "pages");
    else
        fprintf(stderr, "\r%zu %s searched\033[K", (size_t)done, done == 1 ? "frame" : "frames");
}

void hide_progress(void)
{
    if (is_bar_shown)
        fputs("\r\033[K", stderr);
    is_bar_shown = false;
}

bool flush_standard_output(void)
{
    const bool was_lost = ferror(stdout);
    if (fflush(stdout) != 0)
        return FAIL("standard output: %s", g_strerror(errno));
    return !was_lost || FAIL("standard output: some of it could not be written");
}
