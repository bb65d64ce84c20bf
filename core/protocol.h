/* How the library and the worker talk: lines of JSON over a socket of their own, since drivers
 * print to stdout. Only a whole line counts.
 *
 * The library sends one request:
 *   {"protocol", "suite", "job": "bus", "seconds"}
 *   {"protocol", "suite", "job": "list", "api", "seconds", "environment"}
 *   {"protocol", "suite", "job": "measure", "api", "seconds", "environment",
 *    "device", "thorough", "cache"}
 * where "environment" has NAME=value lines to set first, "device" has one route, and "cache" is a
 * folder for compiled kernels.
 * Every request also has "libraries": the lines of core/application_files.h.
 * The worker answers with records, of which the last is "profile", "device" or "error":
 *   {"starting": score, "fraction"}   a test that a crash can then be blamed on; a GPU kernel's
 *                                     variant comes twice, to be built and to run
 *   {"score": score}
 *   {"fault": reason}                 why the worker is about to exit
 *   {"profile": profile}              ends "bus" and "list"
 *   {"device": device}                ends "measure"
 *   {"error": reason}
 * The worker exits as soon as the socket closes.
 */
#ifndef CORE_PROTOCOL_H
#define CORE_PROTOCOL_H

enum { PROTOCOL_VERSION = 1, WORKER_SOCKET = 3 };

#endif
