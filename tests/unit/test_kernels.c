/* Kernels' names, and the text of their asserts. */
#include "unit.h"

#include "base/text.h"
#include "cuda/asserts.h"
#include "cuda/kernel_names.h"

#include <string.h>

#define ADD                                                                                    \
    "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3" \
    "EEEEviT0_T1_"

TEST(names_are_demangled_and_folded)
{
    static const char *const names[][2] = {
        {"triton_poi_fused_0", "triton_poi_fused_0"},
        {"_Z5scalePfi next", "scale"},
        {"_ZL5scalePf", "scale"},
        {"_Z6reduceIfLi128ELin1ELb0EEvPT_", "reduce<float, 128, -1, false>"},
        {"_ZN2at6native39_GLOBAL__N__01234567_7_Loss_cu_89abcdef38nll_loss_forward_reduce_cuda_"
         "kernel_2dIfflEEvPT_",
         "nll_loss_forward_reduce_cuda_kernel_2d<float, float, long>"},
        {ADD, "vectorized_elementwise_kernel<..CUDAFunctor_add..>"},
        {"_Z4fillIN3c104HalfEEvPT_", "fill<..>"},
        {"_Z99short", "_Z99short"},
        {"_Z99999999999999999999999a", "_Z99999999999999999999999a"},
        {"\033[2J", "?[2J"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(kernel_name_of(names[i][0]).text, names[i][1]);
}

TEST(a_symbol_that_is_cut_anywhere_has_a_name)
{
    for (size_t size = 2; size <= sizeof(ADD); size++) {
        char cut[sizeof(ADD)];
        text_copy(cut, size, ADD);
        const struct kernel_name name = kernel_name_of(cut);
        assert_true(strcmp(name.text, cut) == 0 || strcmp(name.text, "at") == 0 ||
                    strcmp(name.text, "native") == 0 || text_starts_with(name.text, "vectorized"));
    }
}

static struct assert_evidence parsed(const char *function)
{
    char line[400];
    TEXT_SET(
        line,
        "/src/Loss.cu:250: %s: block: [0,0,0], thread: [1,0,0] Assertion `has `inf`` failed.\n",
        function);
    struct assert_evidence assertion;
    assert_true(asserts_parse(line, &assertion));
    assert_string_equal(assertion.place, "Loss.cu:250");
    assert_string_equal(assertion.condition, "has `inf`");
    return assertion;
}

TEST(an_assert_names_its_function_unless_that_is_a_lambda)
{
    assert_string_equal(parsed("gather").function, "gather");
    assert_string_equal(parsed("void a::(anonymous namespace)::f(T *) [with T = int]").function,
                        "f");
    assert_string_equal(parsed("void a::<unnamed>::f(int)").function, "f");
    assert_string_equal(parsed("operator()").function, "");
    assert_string_equal(parsed("void f(int)::lambda [](int)->auto::operator()(int)").function, "");
}

TEST(other_lines_are_no_asserts)
{
    struct assert_evidence assertion;
    assert_false(asserts_parse("a.out: a.c:3: main: Assertion `x' failed.\n", &assertion));
    assert_false(
        asserts_parse("a.cu:1: f: block: [0,0,0], thread: [0,0,0] Assertion `x", &assertion));
    assert_null(asserts_find("index < 8"));
    assert_non_null(strstr(asserts_find("t >= 0 && t < n_classes")->words, "label"));
}

MAIN(RUN(names_are_demangled_and_folded), RUN(a_symbol_that_is_cut_anywhere_has_a_name),
     RUN(an_assert_names_its_function_unless_that_is_a_lambda), RUN(other_lines_are_no_asserts))
