/* The commands' tables, set out for a terminal, for man and as Markdown. */
#pragma once

#include <stdio.h>

#include "command.h"

void print_overview(FILE *stream);
void print_command_help(const command *chosen);
void print_man_page(void);
void print_markdown(void);
