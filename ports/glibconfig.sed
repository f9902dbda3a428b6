# Turns the glibconfig.h of 64-bit Linux into that of 64-bit Windows, where a long has 32 bits.
s/^(typedef (un)?signed long) /\1 long /
s/(val##U?L)\)/\1L)/
s/"l([iu]?)"/"ll\1"/
s/(GLIB_SIZEOF_LONG +)8/\14/
/define G_M(AX|IN)S?SIZE/s/G_M(AX|IN)(U?)LONG/G_M\1\2INT64/
/POINTER/s/\(g(u?)long\)/(g\1int64)/
/LONG_TO_/s/INT64/INT32/
s/^#define G_OS_UNIX$/#define G_OS_WIN32\n#define G_PLATFORM_WIN32/
s/G_THREADS_IMPL_POSIX/G_THREADS_IMPL_WIN32/
s/^typedef int GPid/typedef void *GPid/
/G_DIR_SEPARATOR/s,/,\\\\,
/G_SEARCHPATH_SEPARATOR/s/:/;/
/GLIB_HAVE_ALLOCA_H|define G_HAVE_GNUC_VISIBILITY/d
