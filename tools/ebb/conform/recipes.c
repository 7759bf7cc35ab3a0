#include "tools/ebb/conform/recipes.h"

#include <string.h>

enum {
    SINGLE = TYPE_BIT(EBB_FLOAT32),
    FLOATS = SINGLE | TYPE_BIT(EBB_FLOAT16) | TYPE_BIT(EBB_BFLOAT16) | TYPE_BIT(EBB_FLOAT64),
    BYTES = TYPE_BIT(EBB_UINT8) | TYPE_BIT(EBB_INT8),
    INDICES = TYPE_BIT(EBB_INT32) | TYPE_BIT(EBB_INT64),
    UNSIGNED =
        TYPE_BIT(EBB_UINT8) | TYPE_BIT(EBB_UINT16) | TYPE_BIT(EBB_UINT32) | TYPE_BIT(EBB_UINT64),
    INTEGERS = BYTES | INDICES | UNSIGNED | TYPE_BIT(EBB_INT16),
    NUMBERS = FLOATS | INTEGERS,
    BOOLS = TYPE_BIT(EBB_BOOL),
    ANY = NUMBERS | BOOLS,
};

#define SHAPE "([]|[l]|[n,l]|[n,c,w]|[n,c,h,w]|[n,c,h,w])"
#define IMAGE "[n,c,h,w]"
/* Two shapes that broadcast, with `x` and `y` after them. */
#define PAIR(x, y)                                                                                 \
    "([l]" x " [l]" y "|" IMAGE x " " IMAGE y "|" IMAGE x                                          \
    " ([]|[w]|[c,1,1]|[1,c,1,1]|[n,1,h,1])" y "|([]|[l]|[n,1])" x " [n,l]" y "|[n,1,w]" x          \
    " [c,1]" y "|[n,c,1,1]" x " " IMAGE y ")"
#define TIES "<-3,3,0.5>"
#define AXES_4 "(0|1|2|3|-1)"
#define PADDING "(|pads=[p,q,q,p]|auto_pad='SAME_(UPPER|LOWER)')"
#define POOLED "[n,c,h+k,w+j] kernel_shape=[k+1,j+1] (|strides=[s,2])"
#define ACTIVATION                                                                                 \
    "(Relu _|Relu _|Sigmoid _|Tanh _|HardSwish _|Gelu _|Gelu _ approximate='tanh'|Swish _|"        \
    "LeakyRelu _ alpha=0.2|HardSigmoid _|Clip _ ![]<-1,0> ![]<1,2>)"
#define EPILOGUE ACTIVATION "(|| ; Mul _ ![] ; Add _ ![])"
#define SCALE "float32[]<0.01,0.03>"
#define BYTE "<-128,255>"
#define RESIZE_MODE                                                                                \
    "(mode='nearest' nearest_mode='(floor|round_prefer_floor|ceil)'|mode='linear'|mode='linear'|"  \
    "mode='cubic') coordinate_transformation_mode='(half_pixel|asymmetric|pytorch_half_pixel)'"
/* X, W, R and perhaps more, for a cell with that many gates. */
#define CELL(gates)                                                                                \
    "([h,n,c] [1," gates "*m,c]<-0.3,0.3> [1," gates "*m,m]<-0.2,0.2> (|[1,2*" gates               \
    "*m]|- int32[n]<1,h> [1,n,m]) (|direction='reverse')|[h,n,c] [2," gates "*m,c]<-0.3,0.3> "     \
    "[2," gates "*m,m]<-0.2,0.2> direction='bidirectional') hidden_size=m"
#define BIG "Relu [1,8,96,96] ; "

static const recipe recipes[] = {
    /* Element-wise */
    {"Abs Neg Relu Sign", NUMBERS, "$ " SHAPE, 0},
    {"Acos Asin Atanh Tan", FLOATS, "$ " SHAPE "<-0.9,0.9>", 0},
    {"Asinh Atan Cos Cosh Erf Exp HardSwish Mish Sigmoid Sin Sinh Softplus Softsign Tanh", FLOATS,
     "$ " SHAPE "(|<-9,9>)", 0},
    {"Acosh Log Reciprocal Sqrt", FLOATS, "$ " SHAPE "<1,9>", 0},
    {"Ceil Floor Round IsInf IsNaN", FLOATS, "$ " SHAPE "<-3,3,0.25>", 0},
    {"Celu Elu LeakyRelu Selu Swish ThresholdedRelu", FLOATS, "$ " SHAPE " (|alpha=0.25)", 0},
    {"HardSigmoid", FLOATS, "$ " SHAPE "<-4,4> (|alpha=0.25 beta=0.4)", 0},
    {"Gelu", FLOATS, "$ " SHAPE "<-5,5> (|approximate='tanh')", 0},
    {"Shrink", FLOATS, "$ " SHAPE " (|bias=0.25 lambd=1.0)", 0},
    {"Clip", NUMBERS, "$ " SHAPE " (|[]<-1,0>|- []<1,2>|[]<-1,0> []<1,2>)", 0},
    {"Dropout", FLOATS, "$ " SHAPE " []<0,0> bool[]<1,1> (|>2)", 0},
    {"Not", BOOLS, "$ " SHAPE, 0},
    {"BitwiseNot", INTEGERS, "$ " SHAPE, 0},
    {"Add Sub Mul Max Min", NUMBERS, "$ " PAIR("", ""), 0},
    {"Sum Mean Max Min", FLOATS, "$ ([n,l]|[n,l] [l] [n,1]|" IMAGE " " IMAGE " " IMAGE ")", 0},
    {"Div", NUMBERS, "$ " PAIR("", "<1,5>"), 0},
    {"Mod", NUMBERS, "$ " PAIR("<-5,5,0.25>", "<1,5,0.5>") " fmod=1", 0},
    {"Mod", INTEGERS, "$ " PAIR("", "<1,5>"), 0},
    {"Pow", FLOATS | INDICES, "$ (" PAIR("<1,3>", "<0,3>") "|[n,l] []<2,3,1>)", 0},
    {"PRelu", FLOATS, "$ " IMAGE " ([1]|[w]|[c,1,1]|" IMAGE ")", 0},
    {"Equal Greater GreaterOrEqual Less LessOrEqual", ANY, "$ " PAIR(TIES, TIES), 0},
    {"And Or Xor", BOOLS, "$ " PAIR("", ""), 0},
    {"BitwiseAnd BitwiseOr BitwiseXor", INTEGERS, "$ " PAIR("", ""), 0},
    {"BitShift", UNSIGNED, "$ " PAIR("", "<0,4>") " direction='(LEFT|RIGHT)'", 0},
    {"Where", ANY, "$ (bool[l] [l] [l]|bool[n,1,h,w] " IMAGE " []|bool" IMAGE " [w] " IMAGE ")", 0},
    {"Cast", ANY, "$ " SHAPE "(<0,100> to=(2|4|12|13)|<-100,100> to=(1|3|5|6|7|9|10|11|16))", 0},
    {"Cast", FLOATS, "$ " SHAPE " to=(1|10)", 0},
    {"BitCast", SINGLE, "$ " SHAPE " to=(6|12)", 0},
    {"ebb.FusedElementwise", SINGLE,
     "(Add|Sub|Mul) " PAIR("", "") " ; (|Mul _ @ ;|Sub @ _ ;|Div _ []<1,3> ;) " ACTIVATION, 0},

    /* Convolutions and poolings */
    {"Conv", FLOATS, "$ [n,c,h+2*k,w+j] [m,c,k,j] (|[m]) " PADDING " (|strides=[s,2])", 0},
    {"Conv", FLOATS,
     "$ ([n,c,h,w] [m,c,1,1] [m]|[n,c,h+8,w+8] [m,c,3,3] [m] pads=[1,1,1,1]|"
     "[n,c,h+2*k,w+2] [m,c,k,3] dilations=[2,1] pads=[p,1,q,0])",
     0},
    {"Conv", FLOATS,
     "$ ([n,c,h+2,w+2] [c,1,3,3] (|[c]) group=c|[n,g*c,h+k,w] [g*m,c,k,1] group=g) "
     "(|strides=[s,s]) (|pads=[1,1,1,1])",
     0},
    {"Conv", FLOATS,
     "$ ([n,c,l+6*k] [m,c,2*k+1] [m] pads=[k,k] dilations=[s]|"
     "[n,c,d+k,h+1,w] [m,c,k,2,1] strides=[1,s,1])",
     0},
    {"ConvTranspose", FLOATS,
     "$ ([n,c,h,w] [c,m,k,j] (|[m]) (|strides=[s,2] (|output_padding=[0,1]))|"
     "[n,c,l] [c,m,2*s+2] [m] strides=[s+1] pads=[p,q]|"
     "[n,g*c,h,w] [g*c,m,k,2] group=g dilations=[2,1])",
     0},
    {"ebb.FusedConv", FLOATS,
     "Conv ([n,c,h+k,w+j] ![m,c,k,j]<-0.5,0.5> (|![m]) (|strides=[s,2])|"
     "[n,c,h,w] ![c,1,3,3] group=c pads=[1,1,1,1]) ; " EPILOGUE,
     0},
    {"ebb.FusedConv", FLOATS,
     "Conv ([n,c,h+4,w+4] ![c,c,3,3]<-0.5,0.5> ![c] pads=[1,1,1,1]|[n,c,l] ![c,c,1]) ; Add _ @"
     "(| ; " ACTIVATION ")",
     0},
    {"ebb.FusedConvTranspose", FLOATS,
     "ConvTranspose ([n,c,h,w] ![c,m,k,2]<-0.5,0.5> ![m] strides=[s,2]|"
     "[n,c,l] ![c,c,3]<-0.5,0.5> pads=[1,1] ; Add _ @) ; " EPILOGUE,
     0},
    {"DeformConv", FLOATS, "$ [n,c,h+1,w+1] [m,c,2,2] [n,8,h,w] (|[m] [n,4,h,w])", 0},
    {"MaxPool", FLOATS | BYTES, "$ " POOLED " " PADDING " (||ceil_mode=1|>2)", 0},
    {"AveragePool", FLOATS, "$ " POOLED " " PADDING " (|ceil_mode=1) count_include_pad=p", 0},
    {"LpPool", FLOATS, "$ " POOLED " " PADDING " p=k", 0},
    {"MaxPool AveragePool", FLOATS,
     "$ ([n,c,l+4] kernel_shape=[k] (|dilations=[2])|[n,c,d+1,h+1,w] kernel_shape=[2,2,1])", 0},
    {"GlobalAveragePool GlobalMaxPool GlobalLpPool", FLOATS, "$ ([n,c,l]|" IMAGE ")", 0},
    {"MaxUnpool", FLOATS, "$ " IMAGE " int64" IMAGE "<> kernel_shape=[2,2] strides=[2,2]", 0},
    {"Col2Im", FLOATS, "$ [n,4*c,h*w] {h+1,w+1} {2,2}", 0},

    /* Products */
    {"MatMul", FLOATS | INDICES, "$ ([l,c] [c,t]|[n,l,c] [c,m]|[1,l] [l,t])", 0},
    {"MatMul", FLOATS,
     "$ ([n,b,h,c] [n,b,c,w]|[n,1,h,l] [b,l,w]|[l] [l]|[l] [n,l,m]|[n,h,l] [l]|[h,c] [n,c,m])", 0},
    {"Gemm", FLOATS, "$ ([l,c] [c,m]|[l,c] [m,c] transB=1) (|[m])", 0},
    {"Gemm", FLOATS,
     "$ ([l,c] [c,m]|[l,c] [m,c] transB=1|[c,l] [c,m] transA=1|[c,l] [m,c] transA=1 transB=1) "
     "(|[m]|[m]|[l,m]|[l,1]|[]) (|alpha=0.5 beta=2.0)",
     0},
    {"ebb.FusedMatMul", FLOATS,
     "(MatMul [n,l,c] [c,m]<-0.5,0.5> ; Add _ [m]|Gemm [l,c] [m,c]<-0.5,0.5> [m] transB=1|"
     "MatMul [l,c] [c,c]<-0.5,0.5> ; Add _ [c] ; Add _ @)(| ; " EPILOGUE ")",
     0},
    {"Einsum", FLOATS,
     "$ ([n,h,c] [n,c,w] equation='bij,bjk->bik'|[h,h] equation='ii->i'|[l] [c] equation='i,j')",
     0},
    {"Det", FLOATS, "$ [n,k,k]", 0},
    {"Attention", FLOATS,
     "$ ([n,g,h,8] [n,g,l,8] [n,g,l,m]|[n,2*g,h,c] [n,g,l,c] [n,g,l,c]|"
     "[n,h,g*c] [n,l,g*c] [n,l,g*c] q_num_heads=g kv_num_heads=g) "
     "(|[h,l]|[n,1,1,l]|bool[h,l]|is_causal=1) (|scale=0.25)",
     0},
    {"RotaryEmbedding", FLOATS, "$ [n,g,h,2*c] [n,h,c] [n,h,c] interleaved=p", 0},
    {"RNN", FLOATS, "$ " CELL("1") " (|>2)", 0},
    {"GRU", FLOATS, "$ " CELL("3") " linear_before_reset=p (|>2)", 0},
    {"LSTM", FLOATS, "$ " CELL("4") " (|>3)", 0},

    /* Integers that stand for real numbers */
    {"QuantizeLinear", BYTES,
     "$ float32" IMAGE " (" SCALE " []|" SCALE " []|float32[c]<0.01,0.03> [c])", ROUNDS},
    {"DequantizeLinear", BYTES,
     "$ " IMAGE BYTE " (" SCALE "|" SCALE " []|float32[c]<0.01,0.03> [c])", 0},
    {"DynamicQuantizeLinear", SINGLE, "$ [n,l] >3", ROUNDS},
    {"MatMulInteger", BYTES, "$ ([l,c]|[n,l,c])" BYTE " (uint8|int8)[c,m]" BYTE " (|[])", 0},
    {"MatMulInteger", BYTES, "$ [l,c]" BYTE " [c,m]" BYTE " [] ([]|[m])", 0},
    {"QLinearMatMul", BYTES,
     "$ ([l,c]|[n,l,c])" BYTE " " SCALE " [] (int8[c,m]" BYTE " " SCALE " int8[]|[c,m]" BYTE
     " float32[m]<0.01,0.03> [m]) float32[]<0.2,0.5> []",
     ROUNDS},
    {"ConvInteger", BYTES,
     "$ [n,c,h+k,w+j]" BYTE " ([m,c,k,j]" BYTE " (|[] [])|int8[c,1,k,j]" BYTE
     " [] group=c) " PADDING " (|strides=[s,2])",
     0},
    {"QLinearConv", BYTES,
     "$ [n,c,h+k,w+j]" BYTE " " SCALE " [] int8[m,c,k,j]" BYTE " (" SCALE
     " int8[]|float32[m]<0.01,0.03> int8[m]<0,0>) float32[]<0.5,1> [] "
     "(|int32[m]<-999,999>) " PADDING,
     ROUNDS},

    /* Normalisations and reductions */
    {"Softmax LogSoftmax Hardmax", FLOATS,
     "$ ([n,l]<-9,9>|[l]|" IMAGE "|" IMAGE " axis=" AXES_4 ")", 0},
    {"BatchNormalization", FLOATS, "$ ([n,c]|[n,c,l]|" IMAGE ") [c] [c] [c] [c]<0.5,2>", 0},
    {"InstanceNormalization", FLOATS, "$ ([n,c,l+3]|[n,c,h+1,w+1]) [c] [c] (|epsilon=0.01)", 0},
    {"GroupNormalization", FLOATS, "$ ([n,g*c,l+3]|[n,g*c,h+1,w+1]) [g*c] [g*c] num_groups=g", 0},
    {"LayerNormalization", FLOATS,
     "$ ([n,h,l+3] [l+3] (|[l+3])|[n,c,w+3] [c,w+3] [c,w+3] axis=1) (||epsilon=0.01|>3)", 0},
    {"RMSNormalization", FLOATS, "$ ([n,h,l] [l]|[n,c,w] [c,w] axis=1) (|epsilon=0.01)", 0},
    {"LpNormalization", FLOATS, "$ " IMAGE " axis=" AXES_4 " p=(1|2)", 0},
    {"LRN", FLOATS, "$ " IMAGE " size=k+1 alpha=0.5", 0},
    {"ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare",
     FLOATS | INDICES, "$ ([n,l]|[n,l] {-1}|" IMAGE " {(0|1|3|2,3|0,2|1,-1)}) keepdims=p", 0},
    {"ReduceLogSum", FLOATS, "$ " IMAGE "<1,2> {(1|3|2,3|0,2)} keepdims=p", 0},
    {"ReduceProd", FLOATS | INDICES, "$ [n,h,w]<0.5,1.5> {(0|1|2|0,2)} keepdims=p", 0},
    {"ArgMax ArgMin", NUMBERS, "$ " IMAGE TIES " axis=" AXES_4 " keepdims=p select_last_index=q",
     0},
    {"CumSum CumProd", FLOATS | INDICES, "$ [n,h,w]<0.5,1.5> int64[]<-1,2> exclusive=p reverse=q",
     0},
    {"TopK", NUMBERS, "$ [n,h+k,l+k]" TIES " {k} axis=(1|-1) largest=p >2", 0},
    {"NegativeLogLikelihoodLoss", FLOATS,
     "$ [n,c,w] int64[n,w]<0,c-1> (|[c]<1,2>) reduction='(none|sum|mean)'", 0},

    /* Movement */
    {"Transpose", ANY,
     "$ ([l,t]|[n,l,c] perm=[(0,2,1|1,0,2|2,0,1)]|" IMAGE " perm=[(0,2,3,1|0,3,1,2|0,2,1,3)])", 0},
    {"Concat", ANY,
     "$ (" IMAGE " [n,m,h,w] (|[n,k,h,w]) axis=1|[l,c] [t,c] axis=0|[n,h,l] [n,h,t] axis=-1)", 0},
    {"Concat", FLOATS, "$ " IMAGE " [n,m,h,w] axis=1", 0},
    {"Split", ANY, "$ ([n,c+m,w] {c,m} axis=1|[n,2*l] axis=-1 num_outputs=2|[h+w] {h,w}) >2", 0},
    {"Slice", ANY, "$ " IMAGE " ({p,q} {c,-1} {1,3}|{0} {99} {2} {s}|{-1,0} {-99,k} {3,0} {-s,1})",
     0},
    {"Pad", ANY,
     "$ [n,c,h+2,w+2] ({0,0,p,2,0,q,1,p} (|[])|{0,p,-1,0,0,0,2,-1}|"
     "{0,0,p,2,0,0,1,q} mode='(reflect|edge|wrap)')",
     0},
    {"Expand", ANY, "$ ([c,1] {n,c,l}|[] {l}|[n,1,w] {1,h,1})", 0},
    {"Tile", ANY, "$ ([l] {k}|[h,w] {k,j}|[n,c,w] {k,1,j})", 0},
    {"DepthToSpace", ANY, "$ [n,4*c,h,w] blocksize=2 mode='(DCR|CRD)'", 0},
    {"SpaceToDepth", ANY, "$ [n,c,s*h,s*w] blocksize=s", 0},
    {"Trilu", ANY, "$ [n,h,w] (|int64[]<-2,2>) upper=p", 0},
    {"CenterCropPad", FLOATS, "$ [h,w,c] {l,d} axes=[0,1]", 0},
    {"ReverseSequence", FLOATS, "$ [h,n,c] int64[n]<1,h>", 0},
    {"Gather", ANY,
     "$ ([l,c] (int64|int32)([]|[h]|[n,h])<-l,l-1>|[n,l,w] int64[h]<0,l-1> axis=1|"
     "[n,l] int64[t]<0,l-1> axis=-1)",
     0},
    {"GatherElements", ANY,
     "$ ([l,c] int64[h,c]<-l,l-1>|[n,c,l] (int64|int32)[n,c,h]<0,l-1> axis=2)", 0},
    {"GatherND", ANY, "$ ([l,l,c] int64[h,(1|2)]<-l,l-1>|[n,l,c] int64[n,h,1]<0,l-1> batch_dims=1)",
     0},
    {"ScatterElements", ANY, "$ ([k*w+h,w] int64[k,w]<> [k,w]|[n,n*k+l] int64[n,k]<> [n,k] axis=1)",
     0},
    {"ScatterND", ANY, "$ ([h+l,c] int64[h,1]<> [h,c]|[2*h+l,2*h] int64[h,2]<> [h])", 0},
    {"ScatterElements", FLOATS, "$ [l,c] int64[h,c]<0,l-1> [h,c] reduction='(add|max|min)'", 0},
    {"ScatterND", FLOATS, "$ [l,c] int64[h,1]<0,l-1> [h,c] reduction='(add|max|min)'", 0},
    {"TensorScatter", FLOATS, "$ [n,g,h+l,c] [n,g,h,c] int64[n]<0,l>", 0},

    /* Sampling */
    {"Resize", FLOATS | BYTES,
     "$ " IMAGE " - (float32{1,1,2,2}|float32{1,1,4,2}|- {n,c,2*h,w}) " RESIZE_MODE, ROUNDS},
    {"Resize", FLOATS,
     "$ [n,c,h+1,w+1] - - {n,c,d+1,l+1} mode='(linear|cubic)' "
     "(|antialias=1|coordinate_transformation_mode='align_corners')",
     0},
    {"GridSample", FLOATS,
     "$ " IMAGE " [n,d,k,2]<-1.25,1.25> mode='(linear|cubic)' align_corners=p "
     "padding_mode='(zeros|border|reflection)'",
     0},
    {"AffineGrid", FLOATS, "$ [n,2,3] {n,c,h,w} align_corners=p", 0},
    {"RoiAlign", FLOATS,
     "$ [n,c,h+8,w+8] [d,4]<0,8> int64[d]<0,n-1> output_height=k output_width=j sampling_ratio=s-1 "
     "(|spatial_scale=0.5) (||mode='max')",
     0},
    {"MaxRoiPool", FLOATS, "$ [2,c,h,w] [d,5]<0,1,1> pooled_shape=[k,j]", 0},

    /* Creation, and outputs whose size depends on data */
    {"ConstantOfShape", ANY, "$ ({l}|{n,c,w}) value=T{1}", 0},
    {"Range", SINGLE | INDICES, "$ []<0,3,1> []<4,70,1> []<1,3,1>", 0},
    {"EyeLike", FLOATS | INDICES, "$ [h,w] k=k-2", 0},
    {"OneHot", FLOATS | INDICES, "$ int64[n,h]<-c,c-1> int64[]<c,c> [2] axis=(0|-1)", 0},
    {"Shape Size", SINGLE, "$ [n,c,l]", 0},
    {"BlackmanWindow HammingWindow HannWindow", SINGLE, "$ int64[]<2,70> periodic=p", 0},
    {"DFT", FLOATS, "$ ([n,l,1] (|onesided=1)|[n,l,2] inverse=p)", 0},
    {"STFT", FLOATS, "$ [n,l+16,1] int64[]<1,4> [16]", 0},
    {"NonZero", ANY, "$ ([l]|[n,h,w])<-1,1,1>", 0},
    {"Compress", ANY, "$ [n,l] bool[l] (|axis=1)", 0},
    {"Unique", SINGLE | INDICES, "$ [l]" TIES " sorted=p (|>4)", 0},
    {"NonMaxSuppression", SINGLE, "$ [n,l,4]<0,9> [n,k,l] {5} float32{0.3} center_point_box=p", 0},

    /* A node before the op gives it a tensor that need not be whole. */
    {"Conv", SINGLE, BIG "$ _ ![8,8,3,3] pads=[1,1,1,1] (|dilations=[2,1]) ; Relu _", LARGE},
    {"ConvTranspose", SINGLE, BIG "$ _ ![8,4,4,1] strides=[2,1] pads=[1,0,1,0] ; Relu _", LARGE},
    {"MaxPool AveragePool", SINGLE, BIG "$ _ kernel_shape=[3,3] pads=[1,1,1,1] ; Relu _", LARGE},
    {"Resize", SINGLE, BIG "$ _ - !float32{1,1,2,1} mode='linear' ; Relu _", LARGE},
    {"Pad", SINGLE, BIG "$ _ !{0,1,3,1,0,2,5,1} mode='(constant|reflect)' ; Relu _", LARGE},
    {"Slice", SINGLE, BIG "$ _ !{1,3,2} !{8,90,95} !{1,2,3} ; Relu _", LARGE},
    {"MatMul", SINGLE, BIG "$ _ ![96,48] ; Relu _", LARGE},
};

const recipe *recipe_at(size_t index) {
    return index < COUNT_OF(recipes) ? &recipes[index] : NULL;
}

bool recipe_is_for(const recipe *row, const char *op) {
    for (const char *word = row->ops; *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        if (length == strlen(op) && strncmp(word, op, length) == 0) {
            return true;
        }
        word += length;
    }
    return false;
}
