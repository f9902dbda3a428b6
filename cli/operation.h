/* What the array commands share: read the operands, make the result, save it. */
#pragma once

#include "command.h"
#include "files/array.h"
#include "files/picture.h"

/* The --output option. */
extern const command_option operation_options[];

/* Fills `result` with create_array, or leaves it zeroed if the first input has become the result.
 */
typedef bool operation(pxh_context *context, const picture *inputs, pxh_image *result);

/* For commands of one or two operands. */
exit_status run_operation(const invocation *call, operation *compute);
