// A handler with the one fault that its build defines.
#include <stdlib.h>

#include <weir/handler.h>

#ifdef FAULT_NO_ENTRY
#define weir_handler_entry misnamed_entry
#endif

int needed_function(void);

static void handle(void* instance, const weir_call* call) {
    // A result from a later release, too.
    const struct {
        weir_result result;
        char later[16];
    } longer = {{.size = sizeof longer, .outcome = WEIR_TERMINAL, .error = {"it ran", 6}}, "later"};
    (void)instance;
    call->settle(call, 0, &longer.result);
}

const weir_handler* weir_handler_entry(uint32_t host_abi_version) {
    static struct {
        weir_handler handler;
        char later[64];
    } odd = {{.size = sizeof(weir_handler),
              .abi_version = WEIR_ABI_VERSION,
              .name = "odd",
              .handle = handle},
             "members that only a later release knows"};
    (void)host_abi_version;
#if defined(FAULT_LONGER)
    odd.handler.size = sizeof odd;
    odd.handler.abi_version = WEIR_ABI_VERSION + 7;
#elif defined(FAULT_NEXT_MAJOR)
    odd.handler.abi_version = 2U << 16U;
#elif defined(FAULT_SHORT)
    odd.handler.size = offsetof(weir_handler, destroy);
#elif defined(FAULT_TOO_NEW)
    return NULL;
#elif defined(FAULT_NO_HANDLE)
    odd.handler.handle = NULL;
#elif defined(FAULT_BAD_CODE)
    static const weir_code code = {.size = sizeof code, .id = "SQL9000", .message = "mine"};
    static const weir_code* const codes[] = {&code, NULL};
    odd.handler.codes = codes;
#elif defined(FAULT_BAD_DEFAULT)
    static const weir_setting setting = {
        .size = sizeof setting, .type = WEIR_INTEGER, .name = "n", .fallback = "9", .max = "5"};
    static const weir_setting* const settings[] = {&setting, NULL};
    odd.handler.settings = settings;
#elif defined(FAULT_CRASHING_ENTRY)
    _Exit(3);
#elif defined(FAULT_NEEDY)
    odd.handler.batch_max = (uint32_t)needed_function();
#endif
    return &odd.handler;
}
