/* Rules about the driver: its release, its state and its services. */
#include "diagnosis/rules.h"

#include <string.h>

#define NVML_LIBRARY_MISMATCH 18
#define COMPAT_NOT_SUPPORTED 804
#define FIRST_MPS_STATUS 805
#define FABRIC_NOT_READY 919
#define MAJOR(version) ((version) / VERSION(1, 0, 0))

/* The status with this meaning, of the start or else of the call; or 0. */
static int64_t code_meaning(const struct facts *facts, enum status_class meaning)
{
    if (facts->start_meaning == meaning && facts->evidence->start.init_code > 0)
        return facts->evidence->start.init_code;
    return facts->meaning == meaning ? facts->refused->code : 0;
}

/* NVML starts only if it is of the kernel module's release. */
static bool nvml_has_started(const struct evidence *evidence)
{
    return KNOWN(evidence->start.node_devices);
}

static bool is_in_compat_folder(const struct library_file *driver)
{
    return driver && strstr(driver->path, "/compat");
}

/* A forward-compatibility package has a libcuda that is newer than the module on purpose. */
static bool may_be_forward_compatible(const struct evidence *evidence)
{
    const struct software_evidence *software = &evidence->software;
    return text_keyed_number(software->driver_version, "") >
               text_keyed_number(software->kernel_version, "") &&
           (nvml_has_started(evidence) ||
            is_in_compat_folder(software_main_file(software, LIBRARY_DRIVER)));
}

/* The loaded library that is built for the newest CUDA. cuBLAS has had CUDA's major since 11. */
static const struct library_file *newest_library(const struct software_evidence *software)
{
    const struct library_file *newest = NULL;
    for (const struct library_file *at = software->files;
         at < software->files + software->file_count; at++) {
        if ((at->library == LIBRARY_CUDART || at->library == LIBRARY_CUBLAS) &&
            (!newest || at->version > newest->version))
            newest = at;
    }
    return newest;
}

/* The newest major release of CUDA that the kernel module's own libcuda runs, or UNKNOWN. */
static int64_t cuda_of_module(const struct software_evidence *software)
{
    /* The first driver of each, from CUDA 10 on. What follows the last is not known yet. */
    static const int64_t first_drivers[] = {410, 450, 525, 580};
    int64_t release = text_keyed_number(software->kernel_version, "");
    for (size_t i = 1; i < COUNT_OF(first_drivers); i++) {
        if (release >= first_drivers[i - 1] && release < first_drivers[i])
            return 9 + (int64_t)i;
    }
    return UNKNOWN;
}

/* An image brings a newer libcuda because its CUDA is newer than the node's. Where the GPU refuses
 * that, the node's own libcuda serves only a program of its major release. */
static bool blame_old_module(const struct software_evidence *software, struct verdict *verdict)
{
    const struct library_file *library = newest_library(software);
    int64_t supported = cuda_of_module(software);
    if (!library || !KNOWN(supported) || MAJOR(library->version) <= supported)
        return false;
    FIX(verdict, "Update the node's driver, or use an image for CUDA %s", supported);
    return CONCLUDE(verdict, CAUSE_DRIVER_TOO_OLD,
                    "driver %s supports CUDA %s, and %s needs CUDA %s", software->kernel_version,
                    supported, text_base_name(library->path), MAJOR(library->version));
}

bool rule_driver_mismatch(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    const struct software_evidence *software = &evidence->software;
    bool differ = is_driver_release(software->driver_version) && software->kernel_version[0] &&
                  strcmp(software->driver_version, software->kernel_version) != 0;
    bool is_suspect = differ && !may_be_forward_compatible(evidence);
    bool nvml_agrees = evidence->device.nvml_code == NVML_LIBRARY_MISMATCH;
    /* Drivers from before status 803 fail to start with others. Once cuInit succeeds, the two do
     * match. */
    bool is_vague = evidence->start.init_code > 0 && !facts_hides_devices(facts) &&
                    facts->start_meaning != STATUS_NO_MEMORY && facts->start_meaning != STATUS_STUB;
    int64_t code = code_meaning(facts, STATUS_DRIVER_MISMATCH);
    if (!code && !(is_vague && (is_suspect || nvml_agrees)))
        return false;
    verdict->likely = !code && !(is_suspect && nvml_agrees);
    if (code == COMPAT_NOT_SUPPORTED)
        DETAIL(verdict, "this GPU does not support forward compatibility, by which libcuda may be "
                        "the newer one");
    const struct library_file *driver = software_main_file(software, LIBRARY_DRIVER);
    bool is_from_image = code == COMPAT_NOT_SUPPORTED && is_in_compat_folder(driver);
    if (is_from_image && blame_old_module(software, verdict))
        return true;
    if (is_in_compat_folder(driver) || (driver && nvml_has_started(evidence)))
        FIX(verdict, "Take %s off the library path, so that the node's own libcuda is used",
            driver->path);
    else
        FIX(verdict, "Reboot, or reload the nvidia kernel modules, as the driver was updated while "
                     "they ran");
    if (is_from_image && !(software->kernel_version[0] && newest_library(software))) {
        verdict->likely = true;
        FIX(verdict, "; if that is too old for the program, update the driver");
    }
    if (differ)
        return CONCLUDE(verdict, CAUSE_DRIVER_MISMATCH,
                        "libcuda is %s, and the running kernel module is %s",
                        software->driver_version, software->kernel_version);
    return CONCLUDE(verdict, CAUSE_DRIVER_MISMATCH,
                    "libcuda and the running kernel module are of different releases");
}

bool rule_driver_too_old(const struct facts *facts, struct verdict *verdict)
{
    const struct software_evidence *software = &facts->evidence->software;
    const struct library_file *library = newest_library(software);
    bool said_so = facts->meaning == STATUS_OLD_DRIVER || facts->start_meaning == STATUS_OLD_DRIVER;
    bool is_behind = library && software->cuda_version > 0 &&
                     MAJOR(library->version) > MAJOR(software->cuda_version);
    if (!software_main_file(software, LIBRARY_DRIVER) ||
        !(said_so || (is_behind && facts->meaning == STATUS_NOT_STARTED)))
        return false;
    verdict->likely = !said_so;
    char supported[64] = "an older CUDA";
    if (software->cuda_version > 0)
        TEXT_SET(supported, "CUDA %s", VERSION_TEXT(software->cuda_version));
    FIX(verdict, "Update the driver, or install a build of the program for %s", supported);
    if (is_behind)
        return CONCLUDE(verdict, CAUSE_DRIVER_TOO_OLD,
                        "the driver supports %s, and %s needs CUDA %s", supported,
                        text_base_name(library->path), MAJOR(library->version));
    return CONCLUDE(verdict, CAUSE_DRIVER_TOO_OLD,
                    "the driver supports %s, and the program needs a newer one", supported);
}

bool rule_fabric_manager(const struct facts *facts, struct verdict *verdict)
{
    int64_t code = code_meaning(facts, STATUS_FABRIC);
    if (!code)
        return false;
    /* A GPU in confidential mode that nobody has set ready gives 802 too. */
    verdict->likely = code != FABRIC_NOT_READY && facts->evidence->start.switch_files <= 0;
    FIX(verdict, "On the host, start the Fabric Manager of the driver's own release (systemctl "
                 "start nvidia-fabricmanager), and wait until it is ready");
    if (verdict->likely)
        FIX(verdict, ". Without NVSwitch, look at the Fabric lines of nvidia-smi -q, and at "
                     "nvidia-smi conf-compute -grs");
    return CONCLUDE(verdict, CAUSE_FABRIC_MANAGER,
                    "the NVSwitch fabric is not ready, and CUDA can't start without it");
}

bool rule_mps_unavailable(const struct facts *facts, struct verdict *verdict)
{
    static const struct {
        char trouble[56];
        char fix[112];
    } by_status[] = {
        {"neither its control daemon nor its server answers",
         "Check that nvidia-cuda-mps-control runs, for this user, and where "
         "CUDA_MPS_PIPE_DIRECTORY points"},
        {"a call to its server failed", "Look in MPS's server.log, and restart its daemon"},
        {"its server is not ready, as after a client's fault",
         "Let the server's other clients exit, or restart its daemon, and try again"},
        {"its server has no room for another client", "Run fewer processes on this GPU at once"},
        {"its server has no connection to the GPU left",
         "Run fewer processes on this GPU at once, or lower CUDA_DEVICE_MAX_CONNECTIONS"},
    };
    uint64_t row = code_meaning(facts, STATUS_MPS) - FIRST_MPS_STATUS;
    if (row >= COUNT_OF(by_status))
        return false;
    FIX(verdict, "%s", by_status[row].fix);
    return CONCLUDE(verdict, CAUSE_MPS_UNAVAILABLE, "this GPU is shared through MPS, and %s",
                    by_status[row].trouble);
}

bool rule_driver_state(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    if (facts->start_meaning != STATUS_UNKNOWN || evidence->start.node_devices <= 0)
        return false;
    verdict->likely = true;
    FIX(verdict, "End all CUDA programs and reload the module (rmmod nvidia_uvm; modprobe "
                 "nvidia_uvm), or reboot");
    if (evidence->start.in_container > 0)
        FIX(verdict, ". Do that on the host, and check that the container has /dev/nvidia-uvm");
    return CONCLUDE(verdict, CAUSE_DRIVER_STATE,
                    "CUDA fails to start though NVML finds %s GPU%s: the driver is stuck, as after "
                    "a suspend",
                    evidence->start.node_devices, PLURAL(evidence->start.node_devices));
}
