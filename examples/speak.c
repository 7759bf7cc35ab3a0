/* Reads text aloud into a WAV file with one of Piper's voices, and prints each sentence's phonemes.
 * The voice's description must be beside it, as VOICE.onnx.json.
 *
 *   speak VOICE.onnx OUTPUT.wav TEXT */
#include <ebb/ebb.h>

#include <espeak-ng/espeak_ng.h>
#include <jansson.h>
#include <limits.h>
#include <sndfile.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef struct speaker {
    json_t *description;
    json_t *ids_by_phoneme; /* these two are parts of the description */
    const char *language;
    int sample_rate;
    float scales[3]; /* of the noise, of durations, and of the noise in durations */
    bool espeak_started;
    ebb_runtime *runtime;
    ebb_model *model;
    SNDFILE *wav;
    json_t *ids; /* of the sentence so far */
} speaker;

/* Every function that can fail gives false, after saying why. */
static bool fail(const char *subject, const char *reason) {
    fprintf(stderr, "speak: %s: %s\n", subject, reason);
    return false;
}

/* ---- From ids to sound ---- */

static bool write_sound(const speaker *self, const ebb_tensor *sound) {
    const sf_count_t count = (sf_count_t)(ebb_tensor_bytes(sound) / sizeof(float));
    return sf_write_float(self->wav, ebb_tensor_data(sound), count) == count ||
           fail("cannot write the sound", sf_strerror(self->wav));
}

static bool run_model(speaker *self) {
    static const char *const names[] = {"input", "input_lengths", "scales"};
    int64_t length = (int64_t)json_array_size(self->ids);
    ebb_tensor *inputs[3] = {NULL};
    ebb_tensor *sound = NULL;
    ebb_error error;

    bool failed = ebb_tensor_create(EBB_INT64, (int64_t[]){1, length}, 2, &inputs[0], &error) ||
                  ebb_tensor_wrap(EBB_INT64, (int64_t[]){1}, 1, &length, &inputs[1], &error) ||
                  ebb_tensor_wrap(EBB_FLOAT32, (int64_t[]){3}, 1, self->scales, &inputs[2], &error);
    for (int64_t i = 0; !failed && i < length; i++) {
        int64_t *ids = ebb_tensor_data(inputs[0]);
        ids[i] = json_integer_value(json_array_get(self->ids, (size_t)i));
    }
    failed = failed || ebb_model_run(self->model, names, inputs, 3, &sound, 1, NULL, &error);
    const bool done =
        failed ? fail("cannot run the voice", error.message) : write_sound(self, sound);

    ebb_tensor_release(sound);
    for (int i = 0; i < 3; i++) {
        ebb_tensor_release(inputs[i]);
    }
    return done;
}

/* ---- From phonemes to ids: a sentence is ^, its phonemes and $, with _ between them all ---- */

static bool add_ids(speaker *self, const char *phoneme) {
    return json_array_extend(self->ids, json_object_get(self->ids_by_phoneme, phoneme)) == 0 ||
           fail("cannot add the voice's ids for", phoneme);
}

/* Like Piper, it leaves out one that the voice does not have. */
static bool add_phoneme(speaker *self, const char *phoneme) {
    if (!json_object_get(self->ids_by_phoneme, phoneme)) {
        return true;
    }
    fputs(phoneme, stdout);
    return (json_array_size(self->ids) > 0 || (add_ids(self, "^") && add_ids(self, "_"))) &&
           add_ids(self, phoneme) && add_ids(self, "_");
}

/* Each character is a phoneme, but for the name of another language in brackets. */
static bool add_phonemes(speaker *self, const char *text) {
    while (*text) {
        if (*text == '(') {
            text += strcspn(text, ")");
            text += *text != '\0';
            continue;
        }
        char character[5] = {*text++};
        for (int i = 1; i < 4 && (*text & 0xC0) == 0x80; i++) { /* the rest of it, in UTF-8 */
            character[i] = *text++;
        }
        if (!add_phoneme(self, character)) {
            return false;
        }
    }
    return true;
}

static bool end_sentence(speaker *self) {
    if (json_array_size(self->ids) == 0) {
        return true;
    }
    putchar('\n');
    const bool done = add_ids(self, "$") && run_model(self);
    json_array_clear(self->ids);
    return done;
}

/* ---- From text to phonemes ---- */

/* The voices were trained with punctuation, which eSpeak NG does not give. This finds the mark
 * that ends a clause, or 0. eSpeak has `stopped` one character into the next, if there is one. */
static char mark_before(const char *begin, const char *stopped) {
    const char *end = stopped ? stopped - 1 : begin + strlen(begin);
    while (end > begin && ((unsigned char)end[-1] >= 0x80 || strchr(" \t\r\n\"')]", end[-1]))) {
        end--;
    }
    return (char)(end > begin && strchr(".!?,;:", end[-1]) ? end[-1] : 0);
}

/* A sentence at a time, so that memory does not grow with the text. */
static bool speak(speaker *self, const char *text) {
    for (const void *rest = text; rest;) {
        const char *begin = rest;
        const char *clause = espeak_TextToPhonemes(&rest, espeakCHARS_UTF8, espeakPHONEMES_IPA);
        if (!clause) {
            return fail("eSpeak NG", "cannot read the text");
        }
        if (!*clause) {
            continue;
        }
        const char mark[] = {mark_before(begin, rest), '\0'};
        if (!add_phonemes(self, json_array_size(self->ids) > 0 ? " " : "") ||
            !add_phonemes(self, clause) || !add_phonemes(self, mark) ||
            (strpbrk(mark, ".!?") && !end_sentence(self))) {
            return false;
        }
    }
    return end_sentence(self);
}

/* ---- Setting up ---- */

static bool read_description(speaker *self, const char *voice) {
    char path[PATH_MAX + sizeof ".json"];
    snprintf(path, sizeof path, "%s.json", voice);
    json_error_t error;
    double noise = 0;
    double duration = 0;
    double duration_noise = 0;
    self->description = json_load_file(path, 0, &error);
    if (!self->description ||
        json_unpack_ex(self->description, &error, 0, "{s:o, s:{s:s}, s:{s:i}, s:{s:F, s:F, s:F}}",
                       "phoneme_id_map", &self->ids_by_phoneme, "espeak", "voice", &self->language,
                       "audio", "sample_rate", &self->sample_rate, "inference", "noise_scale",
                       &noise, "length_scale", &duration, "noise_w", &duration_noise) != 0) {
        return fail(path, error.text);
    }
    memcpy(self->scales, (float[]){(float)noise, (float)duration, (float)duration_noise},
           sizeof self->scales);
    return true;
}

static bool start_espeak(speaker *self) {
    espeak_ng_InitializePath(NULL);
    espeak_ng_STATUS status = espeak_ng_Initialize(NULL);
    self->espeak_started = status == ENS_OK;
    if (status == ENS_OK) {
        status = espeak_ng_SetVoiceByName(self->language);
    }
    char reason[256];
    espeak_ng_GetStatusCodeMessage(status, reason, sizeof reason);
    return status == ENS_OK || fail("eSpeak NG", reason);
}

static bool load_model(speaker *self, const char *voice) {
    ebb_error error;
    if (ebb_runtime_create(NULL, &self->runtime, &error) ||
        ebb_model_load(self->runtime, voice, NULL, &self->model, &error)) {
        return fail("cannot load the voice", error.message);
    }
    return true;
}

static bool open_wav(speaker *self, const char *path) {
    SF_INFO format = {
        .samplerate = self->sample_rate, .channels = 1, .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
    self->wav = sf_open(path, SFM_WRITE, &format);
    if (!self->wav) {
        return fail(path, sf_strerror(NULL));
    }
    sf_command(self->wav, SFC_SET_CLIPPING, NULL, SF_TRUE);
    return true;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: speak VOICE.onnx OUTPUT.wav TEXT\n", stderr);
        return 2;
    }
    speaker self = {.ids = json_array()};
    bool done = read_description(&self, argv[1]) && start_espeak(&self) &&
                load_model(&self, argv[1]) && open_wav(&self, argv[2]) && speak(&self, argv[3]);

    const int closing = self.wav ? sf_close(self.wav) : 0;
    done = done && (closing == 0 || fail(argv[2], sf_error_number(closing)));
    ebb_model_release(self.model);
    ebb_runtime_release(self.runtime);
    if (self.espeak_started) {
        espeak_ng_Terminate();
    }
    json_decref(self.description);
    json_decref(self.ids);
    return done ? 0 : 1;
}
