/* This library has only a name, and a need for libmpi.so.12. */
typedef int empty_translation_unit;
