/* The C user's program as Microsoft's compiler lays it out, with no C library. */
#define __attribute__(words) MSVC lacks this
#define main run
#include "../install/user.c"

int _fltused;

void *memset(void *memory, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)memory)[i] = (char)byte;
    return memory;
}
