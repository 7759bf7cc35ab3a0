/* Attention that keeps no scores: a block takes a tile of queries through the keys, a tile at a
 * time, and rescales its sums whenever it meets a higher score. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_ATTENTION_CUH
#define EBB_PLUGINS_CUDA_KERNELS_ATTENTION_CUH

#include "plugins/cuda/kernels/formulas.cuh"

constexpr int tile_tokens = CUDA_QUERY_TILE; /* queries, or keys */
constexpr int tile_depth = 32;               /* features of both that are multiplied at a time */
constexpr int patch = 4;                     /* a thread has this many queries by as many keys */
constexpr int patches = tile_tokens / patch;
constexpr int strips = block::size / tile_tokens; /* threads that share one query's softmax */
constexpr int strip_keys = tile_tokens / strips;
static_assert(patches * patches == block::size && patches * patch == CUDA_VALUE_TILE);

/* One feature, or one key, of each token of a tile. The spare patch spreads lines over the banks.
 */
struct tile_line {
    pack<float, patch> parts[patches + 1];
    DEVICE float &operator[](int token) {
        return parts[token / patch].at[token % patch];
    }
};

struct attention_tiles {
    /* Queries and then keys, by feature; or values, by key. */
    tile_line inputs[2 * tile_depth];
    tile_line scores[tile_tokens]; /* by key */
    float by_strip[strips][tile_tokens];
    float rescale[tile_tokens];
};
static_assert(2 * tile_depth == tile_tokens);

struct attention_thread {
    float scores[patch][patch]; /* by query, then key */
    float sums[patch][patch];   /* by query, then column */
    float peak, total;          /* for its strip's query */
};

template <class T> struct attention_task {
    const cuda_attention_arguments &job;
    attention_tiles &tiles;
    int64_t batch, head, first_query, first_column;

    DEVICE int64_t offset(const cuda_heads &of, int64_t token, int64_t feature) const {
        return batch * of.batch_pitch + head / (job.queries.heads / of.heads) * of.head_pitch +
               token * of.token_pitch + feature;
    }

    /* A tile of `width` features. What lies outside the tensor is 0. */
    template <int width, class Put>
    DEVICE void read_tile(int thread, const cuda_heads &of, int64_t first_token, int64_t tokens,
                          int64_t first_feature, Put put) const {
        const int feature = thread % width;
        const int64_t start = offset(of, first_token, first_feature + feature);
        for (int token = thread / width; token < tile_tokens; token += block::size / width) {
            const bool inside = first_token + token < tokens && first_feature + feature < of.size;
            put(token, feature, inside ? load<T>(of.address, start + token * of.token_pitch) : 0);
        }
    }

    /* sums += left' x right, over the thread's patch. */
    static DEVICE void multiply_lines(int thread, const tile_line *left, const tile_line *right,
                                      int lines, float (&sums)[patch][patch]) {
        for (int line = 0; line < lines; line++) {
            const auto rows = left[line].parts[thread % patches];
            const auto columns = right[line].parts[thread / patches];
            UNROLLED for (int i = 0; i < patch * patch; i++) {
                sums[i / patch][i % patch] += rows.at[i / patch] * columns.at[i % patch];
            }
        }
    }

    DEVICE float adjust(float product, int64_t query, int64_t key) const {
        if (query >= job.queries.tokens || key >= job.visible_keys || (job.causal && key > query)) {
            return -INFINITY;
        }
        float score = product * job.scale;
        score = job.softcap > 0 ? job.softcap * tanhf(score / job.softcap) : score;
        if (!job.mask.address) {
            return score;
        }
        const int64_t *strides = job.mask_strides;
        const float term = load_real(job.mask, batch * strides[0] + head * strides[1] +
                                                   query * strides[2] + key * strides[3]);
        return job.mask.dtype != EBB_BOOL ? score + term : term != 0 ? score : -INFINITY;
    }

    /* Leaves the scores of a tile of keys, and their values, in `tiles`. */
    DEVICE void score(per_thread<attention_thread> &own, int64_t first_key) const {
        tile_line *queries = tiles.inputs;
        tile_line *keys = tiles.inputs + tile_depth;
        for (int64_t feature = 0; feature < job.queries.size; feature += tile_depth) {
            block::each([&](int thread) {
                read_tile<tile_depth>(thread, job.queries, first_query, job.queries.tokens, feature,
                                      [&](int token, int i, float x) { queries[i][token] = x; });
                read_tile<tile_depth>(thread, job.keys, first_key, job.visible_keys, feature,
                                      [&](int token, int i, float x) { keys[i][token] = x; });
            });
            block::each([&](int thread) {
                multiply_lines(thread, queries, keys, tile_depth, own[thread].scores);
            });
        }
        block::each([&](int thread) {
            UNROLLED for (int i = 0; i < patch * patch; i++) {
                const int query = thread % patches * patch + i / patch;
                const int key = thread / patches * patch + i % patch;
                float &product = own[thread].scores[i / patch][i % patch];
                tiles.scores[key][query] = adjust(product, first_query + query, first_key + key);
                product = 0;
            }
            read_tile<CUDA_VALUE_TILE>(thread, job.values, first_key, job.visible_keys,
                                       first_column,
                                       [&](int key, int i, float x) { tiles.inputs[key][i] = x; });
        });
    }

    /* Turns the scores into shares of the highest so far. */
    DEVICE void exponentiate(per_thread<attention_thread> &own) const {
        block::each([&](int thread) {
            const int query = thread % tile_tokens;
            const int strip = thread / tile_tokens;
            float peak = -INFINITY;
            for (int key = strip * strip_keys; key < (strip + 1) * strip_keys; key++) {
                peak = fmaxf(peak, tiles.scores[key][query]);
            }
            tiles.by_strip[strip][query] = peak;
        });
        block::each([&](int thread) {
            const int query = thread % tile_tokens;
            const int strip = thread / tile_tokens;
            attention_thread &self = own[thread];
            float peak = self.peak;
            UNROLLED for (int i = 0; i < strips; i++) {
                peak = fmaxf(peak, tiles.by_strip[i][query]);
            }
            const auto share_of = [&](float x) { return x == -INFINITY ? 0 : expf(x - peak); };
            const float rescale = share_of(self.peak);
            self.peak = peak;
            self.total *= rescale;
            for (int key = strip * strip_keys; key < (strip + 1) * strip_keys; key++) {
                self.total += tiles.scores[key][query] = share_of(tiles.scores[key][query]);
            }
            if (strip == 0) {
                tiles.rescale[query] = rescale;
            }
        });
    }

    /* Warps whose columns are past the values' size have nothing to do. */
    DEVICE void mix(per_thread<attention_thread> &own) const {
        block::each([&](int thread) {
            if (first_column + thread / patches * int64_t{patch} < job.values.size) {
                UNROLLED for (int i = 0; i < patch * patch; i++) {
                    own[thread].sums[i / patch][i % patch] *=
                        tiles.rescale[thread % patches * patch + i / patch];
                }
                multiply_lines(thread, tiles.scores, tiles.inputs, tile_tokens, own[thread].sums);
            }
        });
    }

    /* Through shared memory, so that writes are adjacent. A query with no key gives zeros. */
    DEVICE void write(per_thread<attention_thread> &own) const {
        block::each([&](int thread) {
            tiles.by_strip[thread / tile_tokens][thread % tile_tokens] = own[thread].total;
            UNROLLED for (int i = 0; i < patch * patch; i++) {
                tiles.scores[thread % patches * patch + i / patch]
                            [thread / patches * patch + i % patch] =
                    own[thread].sums[i / patch][i % patch];
            }
        });
        block::each([&](int thread) {
            const int column = thread % CUDA_VALUE_TILE;
            const int64_t start = offset(job.results, first_query, first_column + column);
            for (int query = thread / CUDA_VALUE_TILE; query < tile_tokens;
                 query += block::size / CUDA_VALUE_TILE) {
                float total = 0;
                UNROLLED for (int i = 0; i < strips; i++) {
                    total += tiles.by_strip[i][query];
                }
                if (first_query + query < job.results.tokens &&
                    first_column + column < job.results.size) {
                    store<T>(job.results.address, start + query * job.results.token_pitch,
                             total == 0 ? 0 : tiles.scores[query][column] / total);
                }
            }
        });
    }

    DEVICE void run() const {
        per_thread<attention_thread> own;
        block::each([&](int thread) { own[thread] = {{}, {}, -INFINITY, 0}; });
        const int64_t keys =
            job.causal ? least_of(job.visible_keys, first_query + tile_tokens) : job.visible_keys;
        for (int64_t first_key = 0; first_key < keys; first_key += tile_tokens) {
            score(own, first_key);
            exponentiate(own);
            mix(own);
        }
        write(own);
    }
};

DEVICE void attend(const cuda_attention_arguments &job) {
    SHARED attention_tiles tiles;
    with_real(job.dtype, [&](auto type) {
        each_task<block::size>(job.tasks, [&](int64_t task) {
            const int64_t columns = take_digit(&task, divide_up(job.results.size, CUDA_VALUE_TILE));
            const int64_t queries = take_digit(&task, divide_up(job.results.tokens, tile_tokens));
            const int64_t head = take_digit(&task, job.results.heads);
            attention_task<decltype(type)>{
                job, tiles, task, head, queries * tile_tokens, columns * CUDA_VALUE_TILE}
                .run();
        });
    });
}

#endif
