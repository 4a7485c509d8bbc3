int needed_function(void) { return 1; }
