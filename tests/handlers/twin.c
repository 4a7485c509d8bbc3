// Logs, for each message, whose function of a common name it has called.
#include <string.h>

#include <weir/handler.h>

const char* WHOSE(void) { return NAME; }

static void handle(void* instance, const weir_call* call) {
    const weir_value id = {.size = sizeof id,
                           .type = WEIR_INTEGER,
                           .name = {"id", 2},
                           .integer = call->messages[0]->id};
    const weir_value whose = {
        .size = sizeof whose, .name = {"whose", 5}, .text = {WHOSE(), strlen(WHOSE())}};
    const weir_value* const fields[] = {&id, &whose};
    (void)instance;
    call->host->log->info(call->host, (weir_text){"handled", 7}, fields, 2);
    call->settle(call, 0, NULL);
}

const weir_handler* weir_handler_entry(uint32_t host_abi_version) {
    static const weir_handler handler = {
        .size = sizeof handler, .abi_version = WEIR_ABI_VERSION, .name = NAME, .handle = handle};
    (void)host_abi_version;
    return &handler;
}
