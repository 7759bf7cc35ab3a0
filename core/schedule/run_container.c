/* Runs the ops of sequences and optionals. Elements are plain and on the host.
 *
 * In a slot, a sequence is a tensor whose one dim is its length and whose data is a `list`. An
 * optional is its element, or has an unknown rank if it is empty. */
#include <inttypes.h>

#include "core/base/checked.h"
#include "core/graph/containers.h"
#include "core/schedule/run.h"

/* Sequences share a list, each seeing as many items as it is long. Items never change, so the
 * longest of them can append in place, which is what a loop does. */
typedef struct list {
    int64_t count;
    int64_t capacity;
    ebb_tensor items[]; /* each with a reference */
} list;

typedef struct operation {
    const ebb_run *run;
    const ebb_node *node;
    ebb_tensor first;  /* input 0, borrowed */
    ebb_tensor result; /* with a reference, which the caller releases after a failure too */
    ebb_error *error;
} operation;

#define REFUSE(self, ...) EBB_FAIL((self)->error, EBB_ERROR_INPUT, __VA_ARGS__)

static int64_t length_of(const ebb_tensor *sequence) {
    return sequence->shape.dims[0];
}

static const ebb_tensor *item_at(const ebb_tensor *sequence, int64_t index) {
    return &((const list *)sequence->data)->items[index];
}

static void release_items(ebb_buffer *buffer) {
    const list *held = buffer->data;
    for (int64_t i = 0; i < held->count; i++) {
        ebb_buffer_release(held->items[i].buffer);
    }
}

static ebb_status start_sequence(operation *self, int64_t capacity) {
    const size_t bytes = ebb_array_bytes((size_t)capacity + 1, sizeof(ebb_tensor));
    ebb_buffer *buffer = ebb_buffer_create(
        ebb_tag_for(self->run->context->tag, EBB_PURPOSE_ACTIVATIONS), NULL, bytes, self->error);
    if (!buffer) {
        return self->error->status;
    }
    *(list *)buffer->data = (list){0, capacity};
    buffer->on_last_release = release_items;
    self->result.shape = (ebb_shape){.rank = 1};
    self->result.data = buffer->data;
    self->result.buffer = buffer;
    return EBB_OK;
}

static void append(operation *self, const ebb_tensor *item) {
    list *held = self->result.data;
    ebb_buffer_retain(item->buffer);
    held->items[held->count] = *item;
    self->result.shape.dims[0] = ++held->count;
}

static void append_range(operation *self, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        append(self, item_at(&self->first, i));
    }
}

static ebb_status give(operation *self, const ebb_tensor *tensor) {
    self->result = *tensor;
    ebb_buffer_retain(tensor->buffer);
    return EBB_OK;
}

static ebb_status give_scalar(operation *self, const void *element) {
    EBB_TRY(ebb_run_allocate(self->run, NULL, &self->result, self->error));
    memcpy(self->result.data, element, ebb_tensor_size(&self->result));
    return EBB_OK;
}

/* From `input`, or `last` if that is absent. */
static ebb_status read_position(const operation *self, uint32_t input, int64_t last,
                                int64_t *out_position) {
    const int64_t length = length_of(&self->first);
    int64_t given = last;
    EBB_TRY(ebb_run_read_scalar(self->run, self->node, input, "position", &given, self->error));
    if (given < -length || given > last) {
        return REFUSE(self, "position %" PRId64 " is outside a sequence of length %" PRId64, given,
                      length);
    }
    *out_position = given < 0 ? given + length : given;
    return EBB_OK;
}

static ebb_status construct(operation *self) {
    EBB_TRY(start_sequence(self, self->node->input_count));
    for (uint32_t i = 0; i < self->node->input_count; i++) {
        const ebb_tensor item = ebb_run_input(self->run, self->node, i);
        append(self, &item);
    }
    return EBB_OK;
}

static ebb_status insert(operation *self) {
    const int64_t length = length_of(&self->first);
    const list *held = self->first.data;
    const ebb_tensor item = ebb_run_input(self->run, self->node, 1);
    int64_t position = 0;
    EBB_TRY(read_position(self, 2, length, &position));
    if (position == held->count && position < held->capacity) {
        EBB_TRY(give(self, &self->first));
    } else {
        EBB_TRY(start_sequence(self, 2 * length + 1));
        append_range(self, 0, position);
    }
    append(self, &item);
    append_range(self, position, length);
    return EBB_OK;
}

static ebb_status erase(operation *self) {
    const int64_t length = length_of(&self->first);
    int64_t position = 0;
    EBB_TRY(read_position(self, 1, length - 1, &position));
    EBB_TRY(start_sequence(self, length));
    append_range(self, 0, position);
    append_range(self, position + 1, length);
    return EBB_OK;
}

static ebb_status at(operation *self) {
    int64_t position = 0;
    EBB_TRY(read_position(self, 1, length_of(&self->first) - 1, &position));
    return give(self, item_at(&self->first, position));
}

static ebb_status measure_length(operation *self) {
    return give_scalar(self, &self->first.shape.dims[0]);
}

/* ---- Cutting a tensor into parts along an axis, and joining parts ---- */

static ebb_status read_axis(const operation *self, int32_t rank, int32_t *out_axis) {
    const int64_t axis = ebb_op_int(&self->node->op, "axis");
    if (axis < -rank || axis >= rank) {
        return REFUSE(self, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    }
    *out_axis = (int32_t)(axis < 0 ? axis + rank : axis);
    return EBB_OK;
}

/* Copies between a part and the positions from `begin` on the whole's axis, one way or the other.
 */
static void copy_part(const ebb_tensor *whole, const ebb_tensor *part, int32_t axis, int64_t begin,
                      bool to_whole) {
    if (ebb_tensor_size(part) == 0) {
        return;
    }
    size_t rows = 1;
    for (int32_t outer = 0; outer < axis; outer++) {
        rows *= (size_t)whole->shape.dims[outer];
    }
    const size_t pitch = ebb_tensor_size(whole) / rows;
    const size_t row_bytes = ebb_tensor_size(part) / rows;
    char *in_whole = (char *)whole->data + pitch / (size_t)whole->shape.dims[axis] * (size_t)begin;
    char *in_part = part->data;
    for (size_t row = 0; row < rows; row++) {
        char *const ends[] = {in_part + row * row_bytes, in_whole + row * pitch};
        memcpy(ends[to_whole], ends[!to_whole], row_bytes);
    }
}

/* `sizes` is one size for all parts but the last, or a list with each part's. */
static ebb_status count_parts(const operation *self, const ebb_tensor *sizes, int64_t dim,
                              int64_t *out_count) {
    if (sizes->shape.rank == 0) {
        const int64_t size = ebb_tensor_int_at(sizes, 0);
        if (size < 1) {
            return REFUSE(self, "the split is %" PRId64 ", but must be 1 or more", size);
        }
        *out_count = dim / size + (dim % size != 0);
        return EBB_OK;
    }
    *out_count = ebb_shape_elements(&sizes->shape);
    int64_t left = dim;
    for (int64_t i = 0; i < *out_count && left >= 0; i++) {
        const int64_t size = ebb_tensor_int_at(sizes, i);
        left = size < 0 ? -1 : left - size;
    }
    if (left != 0 || sizes->shape.rank > 1) {
        return REFUSE(self, "the split must be a list of sizes that add up to %" PRId64, dim);
    }
    return EBB_OK;
}

static ebb_status split(operation *self) {
    const ebb_node *node = self->node;
    const ebb_tensor *whole = &self->first;
    int64_t one = 1;
    const ebb_tensor sizes = node->inputs[1] ? ebb_run_input(self->run, node, 1)
                                             : (ebb_tensor){.dtype = EBB_INT64, .data = &one};
    const bool drops_axis = !node->inputs[1] && !ebb_op_int(&node->op, "keepdims");
    int32_t axis = 0;
    int64_t count = 0;
    EBB_TRY(read_axis(self, whole->shape.rank, &axis));
    EBB_TRY(count_parts(self, &sizes, whole->shape.dims[axis], &count));
    EBB_TRY(start_sequence(self, count));
    for (int64_t i = 0, begin = 0; i < count; i++) {
        const int64_t size = ebb_tensor_int_at(&sizes, sizes.shape.rank ? i : 0);
        const int64_t left = whole->shape.dims[axis] - begin;
        ebb_tensor part = *whole;
        part.shape.dims[axis] = size < left ? size : left;
        EBB_TRY(ebb_run_allocate(self->run, NULL, &part, self->error));
        copy_part(whole, &part, axis, begin, false);
        begin += part.shape.dims[axis];
        if (drops_axis) {
            part.shape.rank--;
            memmove(part.shape.dims + axis, part.shape.dims + axis + 1,
                    (size_t)(part.shape.rank - axis) * sizeof(int64_t));
        }
        append(self, &part);
        ebb_buffer_release(part.buffer);
    }
    return EBB_OK;
}

/* Sets the result's shape. A part that is stacked takes one position on the new axis. */
static ebb_status join_shapes(operation *self, bool stacks, int32_t *out_axis) {
    const ebb_shape *first = &item_at(&self->first, 0)->shape;
    ebb_shape *whole = &self->result.shape;
    if (first->rank + stacks > EBB_MAX_RANK) {
        return REFUSE(self, "the result's rank is over the limit of %d", EBB_MAX_RANK);
    }
    whole->rank = first->rank + stacks;
    EBB_TRY(read_axis(self, whole->rank, out_axis));
    const int32_t axis = *out_axis;
    for (int32_t other = 0; other < whole->rank; other++) {
        whole->dims[other] = other == axis ? 0 : first->dims[other - (stacks && other > axis)];
    }
    for (int64_t i = 0; i < length_of(&self->first); i++) {
        const ebb_shape *shape = &item_at(&self->first, i)->shape;
        ebb_shape wanted = *first;
        if (!stacks && shape->rank == wanted.rank) {
            wanted.dims[axis] = shape->dims[axis];
        }
        if (!ebb_shape_equal(shape, &wanted)) {
            return REFUSE(self, "element %" PRId64 " has shape %s, which cannot be joined to %s", i,
                          ebb_shape_text(shape).text, ebb_shape_text(first).text);
        }
        whole->dims[axis] += stacks ? 1 : shape->dims[axis];
        EBB_TRY(ebb_tensor_check_size(&self->result, EBB_ERROR_INPUT, self->error));
    }
    return EBB_OK;
}

static ebb_status concatenate(operation *self) {
    if (length_of(&self->first) == 0) {
        return REFUSE(self, "the sequence is empty, so the result has no shape");
    }
    const bool stacks = ebb_op_int(&self->node->op, "new_axis");
    int32_t axis = 0;
    EBB_TRY(join_shapes(self, stacks, &axis));
    EBB_TRY(ebb_run_allocate(self->run, NULL, &self->result, self->error));
    for (int64_t i = 0, begin = 0; i < length_of(&self->first); i++) {
        const ebb_tensor *part = item_at(&self->first, i);
        copy_part(&self->result, part, axis, begin, true);
        begin += stacks ? 1 : part->shape.dims[axis];
    }
    return EBB_OK;
}

/* ---- Optionals ---- */

static ebb_status pass_on(operation *self) {
    return give(self, &self->first);
}

static ebb_status has_element(operation *self) {
    return give_scalar(self, &(uint8_t){self->first.shape.rank != EBB_UNKNOWN});
}

static ebb_status get_element(operation *self) {
    return self->first.shape.rank == EBB_UNKNOWN ? REFUSE(self, "the optional is empty")
                                                 : pass_on(self);
}

ebb_status ebb_run_container_op(ebb_run *run, const ebb_node *node, ebb_error *error) {
    static ebb_status (*const actions[])(operation *) = {
        [EBB_CONTAINER_CONSTRUCT] = construct,
        [EBB_CONTAINER_SPLIT] = split,
        [EBB_CONTAINER_INSERT] = insert,
        [EBB_CONTAINER_ERASE] = erase,
        [EBB_CONTAINER_AT] = at,
        [EBB_CONTAINER_LENGTH] = measure_length,
        [EBB_CONTAINER_CONCAT] = concatenate,
        [EBB_CONTAINER_PASS_ON] = pass_on,
        [EBB_CONTAINER_HAS_ELEMENT] = has_element,
        [EBB_CONTAINER_GET_ELEMENT] = get_element,
    };
    const uint64_t began = ebb_run_clock(run);
    operation self = {.run = run,
                      .node = node,
                      .first.shape.rank = EBB_UNKNOWN,
                      .result.dtype = node->outputs[0]->tensor.dtype,
                      .error = error};
    if (node->input_count && node->inputs[0]) {
        self.first = ebb_run_input(run, node, 0);
    }
    const ebb_container_op *op = node->schema->data;
    const ebb_status status = actions[op->action](&self);
    if (status == EBB_OK) {
        ebb_run_store(run, node->outputs[0], &self.result);
        ebb_run_report(run, node, began);
    }
    ebb_buffer_release(self.result.buffer);
    return status;
}
