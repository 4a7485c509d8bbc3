// The declarations of weir/handler.h at ABI 1.0. Never change this file: the handlers that are
// built on it show that old handlers keep working.
#ifndef WEIR_HANDLER_H
#define WEIR_HANDLER_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif
#define WEIR_ABI_MAJOR 1U
#define WEIR_ABI_MINOR 0U
#define WEIR_ABI_VERSION (WEIR_ABI_MAJOR << 16U | WEIR_ABI_MINOR)
#define WEIR_EXPORT __attribute__((visibility("default")))
#define WEIR_HAS(type, pointer, member) ((pointer)->size > offsetof(type, member))
typedef struct weir_text {
    const char* data;
    size_t length;
} weir_text;
enum {
    WEIR_TEXT = 0,
    WEIR_PATH = 1,
    WEIR_INTEGER = 2,
    WEIR_NUMBER = 3,
    WEIR_BOOLEAN = 4,
    WEIR_DURATION = 5,
    WEIR_TEXT_LIST = 6,
    WEIR_INTEGER_LIST = 7,
    WEIR_TABLE = 8
};
typedef struct weir_value {
    uint32_t size;
    uint32_t type;
    weir_text name;
    weir_text text;
    int64_t integer;
    double number;
    const struct weir_value* const* items;
    size_t item_count;
} weir_value;
typedef struct weir_header {
    uint32_t size;
    weir_text name;
    weir_text value;
} weir_header;
typedef struct weir_message {
    uint32_t size;
    int32_t attempt;
    int64_t id;
    weir_text payload;
    weir_text key;
    weir_text routing_key;
    weir_text idempotency_key;
    const weir_header* const* headers;
    size_t header_count;
    int64_t produced_at;
    int64_t deliver_at;
    int64_t scheduled_at;
    int64_t timeout;
    int64_t rank;
    int32_t schema_version;
    bool compact;
} weir_message;
enum { WEIR_OK = 0, WEIR_RETRY = 1, WEIR_TERMINAL = 2, WEIR_DELAY = 3 };
typedef struct weir_result {
    uint32_t size;
    uint32_t outcome;
    weir_text error;
    int64_t delay;
} weir_result;
typedef struct weir_outgoing {
    uint32_t size;
    int32_t schema_version;
    weir_text stream;
    weir_text payload;
    weir_text key;
    weir_text routing_key;
    weir_text idempotency_key;
    const weir_header* const* headers;
    size_t header_count;
    int64_t deliver_at;
    int64_t delay;
    int64_t rank;
    bool compact;
    weir_text options;
} weir_outgoing;
typedef struct weir_host weir_host;
typedef struct weir_call {
    uint32_t size;
    const weir_host* host;
    const weir_message* const* messages;
    size_t message_count;
    bool (*settle)(const struct weir_call* call, size_t index, const weir_result* result);
} weir_call;
typedef struct weir_error {
    uint32_t size;
    bool transient;
    const char* code;
    const char* problem;
    const char* fix;
} weir_error;
typedef struct weir_log_service {
    uint32_t size;
    void (*event)(const weir_host* host, const char* code, const weir_value* const* values,
                  size_t count);
    void (*info)(const weir_host* host, weir_text message, const weir_value* const* fields,
                 size_t count);
    void (*debug)(const weir_host* host, weir_text message, const weir_value* const* fields,
                  size_t count);
} weir_log_service;
typedef struct weir_lease_service {
    uint32_t size;
    const weir_error* (*take)(const weir_host* host, weir_text name, int64_t ttl, int64_t* fence);
    const weir_error* (*renew)(const weir_host* host, weir_text name, int64_t ttl, bool* held);
    const weir_error* (*release)(const weir_host* host, weir_text name);
} weir_lease_service;
typedef struct weir_schedule {
    uint32_t size;
    weir_text name;
    weir_text stream;
    weir_text cron;
    weir_text timezone;
    weir_text payload;
    weir_text concurrency;
    weir_text catch_up;
    int64_t timeout;
    int64_t revision;
    int64_t next_at;
    int64_t last_at;
    bool suspended;
} weir_schedule;
typedef struct weir_schedule_summary {
    uint32_t size;
    weir_text consumer_group;
    int64_t ran_count;
    int64_t succeeded_count;
    int64_t superseded_count;
    int64_t failed_count;
} weir_schedule_summary;
typedef struct weir_schedule_message {
    uint32_t size;
    weir_text consumer_group;
    weir_text outcome;
    int64_t message_id;
    int64_t scheduled_at;
    int64_t produced_at;
    int64_t superseded_by;
    int64_t superseded_at;
} weir_schedule_message;
typedef struct weir_scheduler_service {
    uint32_t size;
    const weir_error* (*declare)(const weir_host* host, const weir_schedule* schedule);
    const weir_error* (*run)(const weir_host* host, weir_text name, int64_t* message_id);
    const weir_error* (*get)(const weir_host* host, weir_text name,
                             void (*each)(void* user, const weir_schedule* row), void* user);
    const weir_error* (*status)(const weir_host* host, weir_text name,
                                void (*each)(void* user, const weir_schedule_summary* row),
                                void* user);
    const weir_error* (*messages)(const weir_host* host, weir_text name, int64_t limit,
                                  void (*each)(void* user, const weir_schedule_message* row),
                                  void* user);
} weir_scheduler_service;
typedef struct weir_emit_service {
    uint32_t size;
    const weir_error* (*message)(const weir_call* call, size_t index, const weir_outgoing* message);
} weir_emit_service;
typedef struct weir_heartbeat_service {
    uint32_t size;
    void (*beat)(const weir_call* call);
} weir_heartbeat_service;
typedef struct weir_stop_service {
    uint32_t size;
    bool (*requested)(const weir_call* call);
} weir_stop_service;
struct weir_host {
    uint32_t size;
    uint32_t abi_version;
    weir_text stream;
    weir_text stream_uuid;
    weir_text group;
    const weir_value* (*setting)(const weir_host* host, const char* name);
    void (*refuse)(const weir_host* host, weir_text reason);
    const weir_log_service* log;
    const weir_lease_service* lease;
    const weir_scheduler_service* scheduler;
    const weir_emit_service* emit;
    const weir_heartbeat_service* heartbeat;
    const weir_stop_service* stop;
};
typedef struct weir_setting {
    uint32_t size;
    uint32_t type;
    const char* name;
    const char* help;
    const char* fallback;
    const char* min;
    const char* max;
    const char* const* choices;
    bool required;
    bool secret;
} weir_setting;
enum { WEIR_WARN = 0, WEIR_ERROR = 1, WEIR_INFO = 2 };
typedef struct weir_code {
    uint32_t size;
    uint32_t level;
    const char* id;
    const char* message;
    const char* const* fields;
    const char* meaning;
    const char* fix;
} weir_code;
typedef struct weir_handler {
    uint32_t size;
    uint32_t abi_version;
    const char* name;
    const char* version;
    const char* summary;
    const weir_setting* const* settings;
    const weir_code* const* codes;
    uint32_t batch_max;
    bool in_order;
    bool (*check)(const weir_host* host);
    bool (*create)(const weir_host* host, void** instance);
    void (*handle)(void* instance, const weir_call* call);
    void (*destroy)(void* instance);
} weir_handler;
WEIR_EXPORT const weir_handler* weir_handler_entry(uint32_t host_abi_version);
#ifdef __cplusplus
}
#endif
#endif
