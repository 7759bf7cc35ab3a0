/* Prints a runtime's figures, with one model loaded twice under a name.
 *
 *   figures MODEL NAME json|prometheus */
#include "tests/lifetime/client.h"

int main(int argc, char **argv) {
    require(argc == 4, "usage: figures MODEL NAME json|prometheus");
    ebb_error error;
    ebb_runtime *runtime = start_runtime("1");
    ebb_settings *settings = NULL;
    ebb_model *models[2] = {NULL, NULL};
    check(ebb_settings_create(&settings, &error), &error);
    check(ebb_settings_set(settings, "model.name", argv[2], &error), &error);
    for (size_t i = 0; i < 2; i++) {
        check(ebb_model_load(runtime, argv[1], settings, &models[i], &error), &error);
    }
    ebb_settings_release(settings);

    const ebb_text_format format =
        strcmp(argv[3], "json") == 0 ? EBB_TEXT_JSON : EBB_TEXT_PROMETHEUS;
    char text[16384];
    const size_t length = ebb_runtime_memory_text(runtime, format, NULL, 0);
    require(ebb_runtime_memory_text(runtime, format, text, 20) == length && strlen(text) == 19,
            "a short buffer is not filled as by snprintf");
    require(ebb_runtime_memory_text(runtime, format, text, sizeof text) == strlen(text),
            "the length is wrong");
    fputs(text, stdout);
    ebb_model_release(models[0]);
    ebb_model_release(models[1]);
    shut_down(runtime);
    return 0;
}
