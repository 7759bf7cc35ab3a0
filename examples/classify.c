/* Loads an image classifier, runs it on a blank 224x224 image and prints the best class.
 *
 *   classify MODEL.onnx */
#include <ebb/ebb.h>

#include <stdio.h>

static void print_best_class(const ebb_tensor *tensor) {
    const float *scores = ebb_tensor_data(tensor);
    size_t count = ebb_tensor_bytes(tensor) / sizeof *scores;
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        best = scores[i] > scores[best] ? i : best;
    }
    printf("class %zu of %zu\n", best, count);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: classify MODEL.onnx\n", stderr);
        return 2;
    }
    const int64_t dims[] = {1, 3, 224, 224};
    ebb_error error;
    ebb_runtime *runtime = NULL;
    ebb_model *model = NULL;
    ebb_tensor *image = NULL; /* a real program writes its pixels to ebb_tensor_data(image) */
    ebb_tensor *scores = NULL;

    int failed = ebb_runtime_create(NULL, &runtime, &error) ||
                 ebb_model_load(runtime, argv[1], NULL, &model, &error) ||
                 ebb_tensor_create(EBB_FLOAT32, dims, 4, &image, &error) ||
                 ebb_model_run(model, NULL, &image, 1, &scores, 1, NULL, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    } else {
        print_best_class(scores);
    }

    ebb_tensor_release(scores);
    ebb_tensor_release(image);
    ebb_model_release(model);
    ebb_runtime_release(runtime);
    return failed;
}
