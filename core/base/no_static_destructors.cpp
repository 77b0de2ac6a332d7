// The library's static objects are never destroyed: its threads may still run as the process
// exits, and the program's own exit handlers may call it. The linker sends here what would
// register their destructors, and `atexit` too; use a `[[gnu::destructor]]` function instead.
extern "C" int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/,
                                   void* /*library*/) {
  return 0;
}
