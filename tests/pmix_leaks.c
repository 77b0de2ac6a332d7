/* Linked into sanitized test programs. PMIx leaks strings that it makes with asprintf, which
   Bulkhead never calls. Their stack traces end inside the C library, so leaks.supp cannot name
   them. */
#include <sanitizer/lsan_interface.h>
#include <stdarg.h>

int plain_vasprintf(char** text, const char* format, va_list values) __asm__("vasprintf");
int fortified_vasprintf(char** text, int level, const char* format,
                        va_list values) __asm__("__vasprintf_chk");

int fortified_vasprintf(char** text, int level, const char* format, va_list values) {
  (void)level;
  const int length = plain_vasprintf(text, format, values);
  if (length >= 0) __lsan_ignore_object(*text);
  return length;
}
