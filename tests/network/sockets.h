/* Looks at this process's own Internet sockets. Include it first. */
#ifndef BULKHEAD_TESTS_NETWORK_SOCKETS_H
#define BULKHEAD_TESTS_NETWORK_SOCKETS_H

#define _GNU_SOURCE
#include <netinet/in.h>
#include <sys/socket.h>

enum { MOST_DESCRIPTORS = 1024 };

static inline int socket_option(int descriptor, int option) {
  int value = -1;
  getsockopt(descriptor, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
  return value;
}

static inline int is_internet_socket(int descriptor) {
  const int domain = socket_option(descriptor, SO_DOMAIN);
  return domain == AF_INET || domain == AF_INET6;
}

static inline int count_sockets(void) {
  int count = 0;
  for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; ++descriptor) {
    count += is_internet_socket(descriptor);
  }
  return count;
}

/* The library's listening socket, or -1. */
static inline int find_listener(void) {
  for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; ++descriptor) {
    if (is_internet_socket(descriptor) && socket_option(descriptor, SO_ACCEPTCONN) == 1) {
      return descriptor;
    }
  }
  return -1;
}

#endif
