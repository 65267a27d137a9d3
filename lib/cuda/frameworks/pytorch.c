/* PyTorch, with torchvision, Triton and the code that torch.compile writes. */
#include "cuda/frameworks/framework.h"
#include "cuda/frameworks/variables.h"

#include <inttypes.h>
#include <string.h>

#define NO_CACHE "PYTORCH_NO_CUDA_MEMORY_CACHING"

/* torch.compile's cache may be anywhere. A file in it is qn/cqn….py: a "c", then a hash in base 32,
 * whose start names the folder. */
static bool is_in_compile_cache(const char *path)
{
    const size_t hash_length = 51;
    const char *name = text_base_name(path);
    return name - path >= 4 && name[0] == 'c' &&
           strspn(name + 1, "abcdefghijklmnopqrstuvwxyz234567") == hash_length &&
           strcmp(name + 1 + hash_length, ".py") == 0 && name[-4] == '/' &&
           memcmp(name - 3, name + 1, 2) == 0;
}

static bool is_generated_file(const char *path)
{
    return strstr(path, "/torchinductor_") || is_in_compile_cache(path) ||
           text_starts_with(path, "<eval_with_key>");
}

/* PyTorch reads the first of its two variables that is set, so add to that one. */
static const char *options_variable(struct variables variables)
{
    const char *name = "PYTORCH_CUDA_ALLOC_CONF";
    if (!variables_get(variables, name) && variables_get(variables, "PYTORCH_ALLOC_CONF"))
        name = "PYTORCH_ALLOC_CONF";
    return name;
}

static bool avoids_fragmentation(struct variables variables)
{
    const char *options = variables_get(variables, options_variable(variables));
    return options && (strstr(options, "expandable_segments:True") || strstr(options, "Async"));
}

static int64_t pool_limit_bytes(struct variables variables, int64_t total_bytes)
{
    static const char option[] = "per_process_memory_fraction";
    const char *options = variables_get(variables, options_variable(variables));
    const char *at = options ? strstr(options, option) : NULL;
    if (!at)
        return 0;
    at += strlen(option);
    at += strspn(at, " :");
    double fraction = text_read_decimal(&at);
    return fraction > 0 && fraction < 1 ? (int64_t)(fraction * (double)total_bytes) : 0;
}

static void advise_expandable_segments(struct variables variables, struct advice *advice)
{
    const char *name = options_variable(variables);
    const char *options = variables_get(variables, name);
    if (variables_enable(variables, NO_CACHE))
        return;
    if (!options || !options[0] || strstr(options, "expandable_segments:False"))
        ADVISE(advice, "Set %s=expandable_segments:True", name);
    else if (!strstr(options, PYTORCH_EXPANDABLE) && !strstr(options, "Async"))
        ADVISE(advice, "Add expandable_segments:True to %s", name);
    /* A trace doesn't tell the release, and one that lacks the option refuses to start with it. */
    if (advice->text[0])
        ADVISE(advice, " (PyTorch 2.1 or later)");
}

/* The out-of-memory message offers the option that its release knows. */
static void advise_offered_option(const struct situation *situation, struct advice *advice)
{
    struct variables shown = situation->variables;
    if (variables_get(shown, PYTORCH_EXPANDABLE))
        return;
    if (variables_get(shown, PYTORCH_OFFERS PYTORCH_EXPANDABLE) && !situation->on_windows)
        ADVISE(advice, "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
    else if (variables_get(shown, PYTORCH_OFFERS PYTORCH_MAX_SPLIT) &&
             !variables_get(shown, PYTORCH_MAX_SPLIT))
        ADVISE(advice, "Set PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128");
}

static void advise(enum advice_topic topic, const struct situation *situation,
                   struct advice *advice)
{
    switch (topic) {
    case ADVICE_LARGER_POOL:
        ADVISE(advice,
               "Raise torch.cuda.set_per_process_memory_fraction to 0.%02" PRId64
               ", or don't set it",
               situation->percent);
        break;
    case ADVICE_FRAGMENTATION:
        advise_expandable_segments(situation->variables, advice);
        break;
    case ADVICE_KEEP_LESS:
        ADVISE(advice, "Where a list or a sum takes its results, keep a number or a CPU copy "
                       "(.item(), .detach().cpu()), and run evaluation under torch.no_grad()");
        break;
    case ADVICE_FEWER_ACTIVATIONS:
        ADVISE(advice, "activation checkpointing (torch.utils.checkpoint); run inference under "
                       "torch.no_grad()");
        break;
    case ADVICE_FLUSH:
        ADVISE(advice, "Call torch.cuda.empty_cache() before this");
        break;
    case ADVICE_PIN_LESS:
        ADVISE(advice, "pin_memory=False, or a lower prefetch_factor");
        break;
    case ADVICE_GPU_FOR_EACH_RANK:
        ADVISE(advice, "Call torch.cuda.set_device(local_rank) before any other use of CUDA, and "
                       "load checkpoints with map_location");
        break;
    case ADVICE_UNSUPPORTED_ARCH:
        ADVISE(advice,
               "Install a PyTorch whose torch.cuda.get_arch_list() has %s, and rebuild extensions "
               "with TORCH_CUDA_ARCH_LIST to match",
               situation->arch);
        break;
    case ADVICE_LOG_FLUSH:
        ADVISE(advice, "Call torch.cuda.empty_cache() before that call");
        break;
    case ADVICE_LOG_FRAGMENTATION:
        advise_offered_option(situation, advice);
        break;
    case ADVICE_LOG_FORK:
        ADVISE(advice, "Fork before the first CUDA call, or start workers with "
                       "torch.multiprocessing.set_start_method('spawn')");
        break;
    default:
        break;
    }
}

#define MODULE "/torch/nn/modules/module.py"

static const struct activity_mark activity_marks[] = {
    {MODULE, "_call_impl", ACTIVITY_MODULE_CALL},
    {MODULE, "_wrapped_call_impl", ACTIVITY_MODULE_CALL},
    {"/torch/nn/functional.py", "", ACTIVITY_FORWARD},
    {"/torch/_dynamo/eval_frame.py", "compile_wrapper", ACTIVITY_FORWARD},
    /* Lightning runs the whole step inside the optimizer's, as a closure. */
    {"", "closure", ACTIVITY_FORWARD},
    {"", "training_step", ACTIVITY_FORWARD},
    {"/torch/autograd/__init__.py", "", ACTIVITY_BACKWARD},
    {"/torch/optim/swa_utils.py", "", ACTIVITY_SET_UP},
    {"/torch/optim/", "", ACTIVITY_OPTIMIZER},
    {MODULE, "_apply", ACTIVITY_LOADING},
    {"/torch/nn/modules/", "__init__", ACTIVITY_LOADING},
    {"/torch/nn/parameter.py", "", ACTIVITY_LOADING},
    {"/torch/distributed/fsdp/", "_init_sharded_param", ACTIVITY_LOADING},
    {"/torch/distributed/fsdp/", "shard", ACTIVITY_LOADING},
    {"/transformers/core_model_loading.py", "", ACTIVITY_LOADING},
    {"/accelerate/", "set_module_tensor_to_device", ACTIVITY_LOADING},
    {"", "from_pretrained", ACTIVITY_LOADING},
    /* DistributedDataParallel makes its buckets again, in its second forward pass. */
    {"/torch/nn/parallel/distributed.py", "_pre_forward", ACTIVITY_SET_UP},
    {"/torch/serialization.py", "", ACTIVITY_SET_UP},
    {"", "", ACTIVITY_OTHER},
};

const struct framework framework_pytorch = {
    .name = "PyTorch",
    .id = "pytorch",
    .owner = CUWHY_OWNER_PYTORCH,
    .library_marks = "libc10_cuda libtorch",
    .support_library_marks = "libc10.",
    .bundling_library_marks = "libtorch",
    .header_folder = "/torch/include/",
    .backward_prefix = "torch::autograd::generated::",
    .backward_suffix = "::apply",
    .packages = {{"torch/", "PyTorch"}, {"torchvision/", ""}, {"triton/", ""}},
    .is_generated_file = is_generated_file,
    .is_run_from_python = true,
    .variables = {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF", NO_CACHE},
    .allocator = ALLOCATOR_CACHING,
    .allocator_name = "PyTorch's allocator",
    .activity_marks = activity_marks,
    .backward_thread = "pt_autograd",
    .cache_name = "PyTorch's cache",
    .no_cache_variable = NO_CACHE,
    .device_flush = {"torch.cuda", "empty_cache", ""},
    .host_flush = {"torch._C", "_host_emptyCache", ""},
    .avoids_fragmentation = avoids_fragmentation,
    .pool_limit_bytes = pool_limit_bytes,
    .advise = advise,
};
