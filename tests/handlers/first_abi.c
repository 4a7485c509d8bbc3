// Reads what ABI 1.0 gives a handler, and emits it all as one payload.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <weir/handler.h>

#define TEXT(literal) {literal, sizeof(literal) - 1}
#define SHOWN(text) (int)(text).length, (text).data

static bool create(const weir_host* host, void** instance) {
    const weir_schedule schedule = {.size = sizeof schedule,
                                    .name = TEXT("yearly"),
                                    .stream = TEXT("out"),
                                    .cron = TEXT("@yearly"),
                                    .catch_up = TEXT("none")};
    const weir_error* error = host->scheduler->declare(host, &schedule);
    if (error != NULL) {
        host->refuse(host, (weir_text){error->problem, strlen(error->problem)});
    }
    *instance = (void*)host->setting(host, "wait");
    return error == NULL;
}

static void keep_catch_up(void* user, const weir_schedule* row) {
    snprintf(user, 16, "%.*s", SHOWN(row->catch_up));
}

static void handle(void* instance, const weir_call* call) {
    const weir_host* host = call->host;
    const weir_message* message = call->messages[0];
    const weir_value* wait = instance;
    int64_t fence = 0;
    char catch_up[16] = "";
    host->lease->take(host, (weir_text)TEXT("mine"), 1000000, &fence);
    host->scheduler->get(host, (weir_text)TEXT("yearly"), keep_catch_up, catch_up);
    host->heartbeat->beat(call);
    host->log->event(host, "OLD0001", &wait, 1);

    char payload[512];
    snprintf(payload, sizeof payload,
             "\"%.*s/%.*s id=%" PRId64
             " attempt=%d payload=%.*s key=%.*s routing=%.*s once=%.*s "
             "%.*s=%.*s timeout=%" PRId64 " rank=%" PRId64 " version=%d compact=%d wait=%" PRId64
             " held=%d catch_up=%s stop=%d error=%s\"",
             SHOWN(host->stream), SHOWN(host->group), message->id, message->attempt,
             SHOWN(message->payload), SHOWN(message->key), SHOWN(message->routing_key),
             SHOWN(message->idempotency_key), SHOWN(message->headers[0]->name),
             SHOWN(message->headers[0]->value), message->timeout, message->rank,
             message->schema_version, message->compact, wait->integer, fence > 0, catch_up,
             host->stop->requested(call),
             host->scheduler->run(host, (weir_text)TEXT("absent"), &fence)->code);
    const weir_outgoing outgoing = {.size = sizeof outgoing,
                                    .schema_version = 4,
                                    .stream = TEXT("out"),
                                    .payload = {payload, strlen(payload)},
                                    .key = TEXT("emitted"),
                                    .headers = message->headers,
                                    .header_count = message->header_count,
                                    .options = TEXT("{\"max_retries\":9}")};
    if (host->emit->message(call, 0, &outgoing) == NULL) {
        call->settle(call, 0, NULL);
    }
}

const weir_handler* weir_handler_entry(uint32_t host_abi_version) {
    static const weir_setting wait = {
        .size = sizeof wait, .type = WEIR_DURATION, .name = "wait", .fallback = "2s"};
    static const weir_setting* const settings[] = {&wait, NULL};
    static const char* const fields[] = {"wait", NULL};
    static const weir_code code = {
        .size = sizeof code, .id = "OLD0001", .message = "an old code", .fields = fields};
    static const weir_code* const codes[] = {&code, NULL};
    static const weir_handler handler = {.size = sizeof handler,
                                         .abi_version = WEIR_ABI_VERSION,
                                         .name = "first_abi",
                                         .settings = settings,
                                         .codes = codes,
                                         .create = create,
                                         .handle = handle};
    (void)host_abi_version;
    return &handler;
}
