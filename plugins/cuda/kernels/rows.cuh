/* The kernels that give each row to a team: softmax, normalisations, ArgMax and ArgMin. A thread
 * writes only elements that it has read itself, so all can work in place. */
#ifndef EBB_PLUGINS_CUDA_KERNELS_ROWS_CUH
#define EBB_PLUGINS_CUDA_KERNELS_ROWS_CUH

#include "plugins/cuda/kernels/formulas.cuh"

template <class Team, class T> struct row {
    const cuda_row_arguments &job;
    int64_t number;
    int64_t start;

    DEVICE float operator[](int64_t index) const {
        return load<T>(job.from.address, start + index * job.inner);
    }

    /* Combines term(index) over the row. */
    template <class Value, class Combine, class Term>
    DEVICE Value fold(Value initial, Combine combine, Term term) const {
        return Team::reduce(combine, [&](int thread) {
            Value total = initial;
            for (int64_t index = thread; index < job.length; index += Team::size) {
                total = combine(total, term(index));
            }
            return total;
        });
    }

    template <class Term> DEVICE float sum(Term term) const {
        return fold(
            0.0F, [](float a, float b) { return a + b; }, term);
    }

    /* Sets the result's row to value(index). */
    template <class Value> DEVICE void write(Value value) const {
        Team::each([&](int thread) {
            for (int64_t index = thread; index < job.length; index += Team::size) {
                store<T>(job.to, start + index * job.inner, value(index));
            }
        });
    }

    template <class Work> DEVICE void once(Work work) const {
        Team::each([&](int thread) {
            if (thread == 0) {
                work();
            }
        });
    }

    static DEVICE float constant(cuda_address address, int64_t offset) {
        return load<T>(address, offset);
    }
};

template <int threads, class T, class Work>
DEVICE void each_row_by(const cuda_row_arguments &job, Work work) {
    each_task<threads>(job.count, [&](int64_t number) {
        int64_t outer = number;
        const int64_t within = take_digit(&outer, job.inner);
        work(row<team<threads>, T>{job, number, outer * job.length * job.inner + within});
    });
}

template <class Work> DEVICE void each_row(const cuda_row_arguments &job, Work work) {
    with_real(job.from.dtype, [&](auto type) {
        if (job.length > CUDA_LONG_ROW) {
            each_row_by<block::size, decltype(type)>(job, work);
        } else {
            each_row_by<CUDA_WARP, decltype(type)>(job, work);
        }
    });
}

DEVICE void softmax(const cuda_row_arguments &job) {
    each_row(job, [&](const auto &x) {
        const float peak = x.fold(
            -INFINITY, [](float a, float b) { return fmaxf(a, b); },
            [&](int64_t i) { return x[i]; });
        const float total = x.sum([&](int64_t i) { return expf(x[i] - peak); });
        const float adjustment = job.gives_logs ? logf(total) : 1 / total;
        x.write([&](int64_t i) {
            return job.gives_logs ? x[i] - peak - adjustment : expf(x[i] - peak) * adjustment;
        });
    });
}

/* Sums are of the distances from a first guess at the mean, so a large mean costs no precision. */
DEVICE void normalize(const cuda_normalize_arguments &job) {
    const auto length = static_cast<float>(job.rows.length);
    each_row(job.rows, [&](const auto &x) {
        const float guess = job.centres ? x[0] : 0;
        const float shift =
            job.centres ? x.sum([&](int64_t i) { return x[i] - guess; }) / length : 0;
        const auto centred = [&](int64_t i) { return x[i] - guess - shift; };
        const float variance = x.sum([&](int64_t i) { return centred(i) * centred(i); }) / length;
        const float factor = 1 / sqrtf(variance + job.epsilon);
        const int64_t first = x.number % job.groups * job.rows.length;
        x.write([&](int64_t i) {
            int64_t place = first + i;
            if (job.repeats > 1) {
                take_digit(&place, job.repeats);
            }
            return centred(i) * factor * x.constant(job.scale, place) +
                   (job.bias ? x.constant(job.bias, place) : 0);
        });
    });
}

/* A NaN beats every number. */
DEVICE void find_extreme(const cuda_row_arguments &job) {
    each_row(job, [&](const auto &x) {
        const auto key = [&](int64_t i) { return job.wants_least ? -x[i] : x[i]; };
        const float best = x.fold(
            -INFINITY, [](float a, float b) { return maximum(a, b); }, key);
        const int64_t direction = job.wants_last ? -1 : 1;
        const int64_t place = x.fold(
            int64_t{INT64_MAX}, [](int64_t a, int64_t b) { return least_of(a, b); },
            [&](int64_t i) { return key(i) == best || isnan(key(i)) ? direction * i : INT64_MAX; });
        x.once([&] { as<int64_t>(job.to)[x.number] = direction * place; });
    });
}

#endif
