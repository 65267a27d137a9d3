/* ComfyUI and the Stable Diffusion web UI. Most of their failures are PyTorch's. */
#include "logs/programs/program.h"

static const struct message messages[] = {
    NO_ROOM("Got an OOM, unloading all loaded models"),
    NO_ROOM("This error means you ran out of memory on your GPU"),
    NO_ROOM("Not enough memory, use lower resolution"),
    NO_ROOM("VRAM grow failed"),
    NAMES("Torch is not able to use GPU", NO_DEVICE, FAVOURED,
          .why = "says that PyTorch can't use a GPU: there is no NVIDIA GPU or driver, or the "
                 "build doesn't suit them"),
    /* Extensions that fail to load print whole tracebacks, and the server starts without them. */
    MILESTONE("To see the GUI go to"),
    MILESTONE("Running on local URL"),
    SIGN("ComfyUI"),
    SIGN("got prompt"),
};

const struct program program_comfyui = {
    MESSAGES(messages),
    .workload_fix = "Use a lower resolution, fewer frames, a smaller batch or a quantized model, "
                    "or decode in tiles",
};
