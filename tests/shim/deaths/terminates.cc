// terminates HOW: starts CUDA, and ends in std::terminate.
#include <stdexcept>
#include <string>
#include <thread>

extern "C" int cuInit(unsigned flags);

struct Other {
    virtual ~Other() = default;
    int padding = 0;
};

// Its std::exception is not at its start.
struct Timeout : Other, std::runtime_error {
    Timeout() : std::runtime_error("collective timed out\nwith token=abcdef")
    {
    }
};

// It crashes when it is asked a second time.
struct Fragile : std::exception {
    const char *what() const noexcept override
    {
        static int count;
        return count++ ? *static_cast<const char *volatile *>(nullptr) : "once";
    }
};

static void watchdog()
{
    pthread_setname_np(pthread_self(), "watchdog");
    throw Timeout(); // throws
}

int main(int argc, char **argv)
{
    if (argc != 2 || cuInit(0) != 0)
        return 2;
    std::string how = argv[1];
    if (how == "number")
        throw 7;
    if (how == "fragile")
        throw Fragile();
    std::thread(watchdog).join();
}
