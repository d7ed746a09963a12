/* libberth for C++17: owners that close what they have, and calls that throw.
 *
 *     berth::runtime runtime;
 *     berth::context plugin(runtime, berth::contained);
 *     plugin.load("./plugin.so");
 *     auto add = plugin.get<int(int, int)>("add");
 *     add(1, 2);    // throws berth::crashed or berth::exited
 *
 * Each owner can be moved but not copied. native() gives what berth.h takes. */
#ifndef BERTH_HPP
#define BERTH_HPP

#include "berth.h"

#include <chrono>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace berth {

/* Any failure. what() has berth's message, with the backtrace of a crash. */
class error : public std::runtime_error {
  public:
    explicit error(berth_status value) : std::runtime_error(berth_error()), status_(value) {}
    berth_status status() const noexcept {
        return status_;
    }

  private:
    berth_status status_;
};

/* A contained context has crashed. It stays stopped until a reset or a restore. */
class crashed : public error {
  public:
    explicit crashed(int number) : error(BERTH_CRASHED), signal_(number) {}
    /* 0 if the crash has not come in a call. */
    int signal() const noexcept {
        return signal_;
    }

  private:
    int signal_;
};

/* The context's code has called exit(). */
class exited : public error {
  public:
    explicit exited(int value) : error(BERTH_EXITED), code_(value) {}
    int code() const noexcept {
        return code_;
    }

  private:
    int code_;
};

/* Throws unless the status is BERTH_OK. `result` is what berth_handle_call has given. */
inline void check(berth_status status, int result = 0) {
    if (status == BERTH_CRASHED)
        throw crashed(result ? result - 128 : 0);
    if (status == BERTH_EXITED)
        throw exited(result);
    if (status != BERTH_OK)
        throw error(status);
}

namespace detail {
template <auto close> struct closer {
    template <class Thing> void operator()(Thing *thing) const noexcept {
        close(thing);
    }
};
template <class Thing, auto close> using owner = std::unique_ptr<Thing, closer<close>>;
} // namespace detail

class runtime {
  public:
    explicit runtime(const berth_runtime_options *options = nullptr) {
        berth_runtime *opened = nullptr;
        check(berth_runtime_open(options, &opened));
        own_.reset(opened);
    }
    berth_runtime *native() const noexcept {
        return own_.get();
    }

  private:
    detail::owner<berth_runtime, berth_runtime_close> own_;
};

/* It holds its context until it is closed or destroyed. */
class handle {
  public:
    explicit handle(berth_handle value = 0) noexcept : value_(value) {}
    handle(handle &&other) noexcept : value_(std::exchange(other.value_, 0)) {}
    handle &operator=(handle other) noexcept {
        std::swap(value_, other.value_);
        return *this;
    }
    ~handle() {
        close();
    }
    void close() noexcept {
        berth_handle_close(std::exchange(value_, 0));
    }
    berth_handle native() const noexcept {
        return value_;
    }

    /* A guarded call of work(resource). A crash or an exit skips the rest of `work`, and the
     * destructors of its variables. An exception that leaves it counts as an uncaught one. */
    template <class Work> void call(Work work) const {
        auto enter = [](void *resource, void *user) {
            (*static_cast<Work *>(user))(resource);
            return 0;
        };
        int result = 0;
        berth_status status = berth_handle_call(value_, enter, &work, &result);
        check(status, result);
    }

  private:
    berth_handle value_;
};

/* A function of a context, with its type. Each call is guarded. */
template <class Signature> class function;
template <class Result, class... Parameters> class function<Result(Parameters...)> {
  public:
    explicit function(handle symbol = handle()) noexcept : symbol_(std::move(symbol)) {}
    void close() noexcept {
        symbol_.close();
    }
    berth_handle native() const noexcept {
        return symbol_.native();
    }

    Result operator()(Parameters... arguments) const {
        auto make_call = [&](void *address) -> Result {
            return reinterpret_cast<Result (*)(Parameters...)>(address)(
                std::forward<Parameters>(arguments)...);
        };
        if constexpr (std::is_void_v<Result>) {
            symbol_.call(make_call);
        } else {
            /* A result that a crash has left half made is never destroyed. */
            struct box {
                Result value;
            };
            std::optional<box> result;
            symbol_.call([&](void *address) { result.emplace(box{make_call(address)}); });
            return std::forward<Result>(
                result->value); /* NOLINT(bugprone-unchecked-optional-access) */
        }
    }

  private:
    handle symbol_;
};

/* A saved state of a contained context. */
class checkpoint {
  public:
    explicit checkpoint(berth_checkpoint *state = nullptr) noexcept : own_(state) {}
    berth_checkpoint *native() const noexcept {
        return own_.get();
    }

  private:
    detail::owner<berth_checkpoint, berth_checkpoint_close> own_;
};

/* Options for a context. Copy either to set further members. */
inline constexpr berth_context_options ordinary = [] {
    berth_context_options options{};
    options.size = sizeof options;
    return options;
}();
inline constexpr berth_context_options contained = [] {
    berth_context_options options = ordinary;
    options.flags = BERTH_CONTEXT_CONTAINED;
    return options;
}();

/* Its destructor requests the unload, which comes once nothing holds the context. */
class context {
  public:
    explicit context(const runtime &parent, const berth_context_options &options = ordinary) {
        berth_context *opened = nullptr;
        check(berth_context_open_with(parent.native(), &options, &opened));
        own_.reset(opened);
    }
    berth_context *native() const noexcept {
        return own_.get();
    }

    void load(const std::string &name) {
        check(berth_context_load(native(), name.c_str()));
    }
    handle symbol(const std::string &name) const {
        berth_handle found = 0;
        check(berth_context_symbol(native(), nullptr, name.c_str(), &found));
        return handle(found);
    }
    template <class Signature> function<Signature> get(const std::string &name) const {
        return function<Signature>(symbol(name));
    }

    checkpoint save() {
        berth_checkpoint *state = nullptr;
        check(berth_context_save(native(), &state));
        return checkpoint(state);
    }
    /* Functions stay valid. */
    void restore(const checkpoint &state) {
        check(berth_context_restore_to(native(), state.native()));
    }
    /* Close its functions first, and get them again afterwards. */
    void reset() {
        check(berth_context_reset(native()));
    }
    /* From another thread: ends the calls in a contained context. */
    void interrupt() {
        check(berth_context_interrupt(native()));
    }
    /* Throws, with the holders, unless the context is gone within that time. */
    void unload(std::chrono::duration<int, std::milli> wait = {}) {
        check(berth_context_unload(native(), wait.count()));
    }

  private:
    static void request_unload_and_close(berth_context *reference) noexcept {
        berth_context_unload(reference, 0);
        berth_context_close(reference);
    }
    detail::owner<berth_context, request_unload_and_close> own_;
};

} // namespace berth

/* Write this once in the host, outside any function. Its `delete` then takes blocks of a contained
 * context's heap too, so a std::string, a vector or a unique_ptr can leave a plugin. Such an object
 * still lies in the context: destroy or copy it before an unload, a reset or a restore. */
/* clang-format off */
#define BERTH_DELETE_FROM_ANY_HEAP                                                                 \
    BERTH_DEFINE_DELETE(void *block)                                                               \
    BERTH_DEFINE_DELETE(void *block, std::size_t)                                                  \
    BERTH_DEFINE_DELETE(void *block, std::align_val_t)                                             \
    BERTH_DEFINE_DELETE(void *block, std::size_t, std::align_val_t)
#define BERTH_DEFINE_DELETE(...)                                                                   \
    void operator delete(__VA_ARGS__) noexcept { berth_free(block); }                              \
    void operator delete[](__VA_ARGS__) noexcept { berth_free(block); }
/* clang-format on */

#endif
