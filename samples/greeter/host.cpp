// host PLUGIN: a C++ host that outlives its plugin's crash and exit, and goes back to a saved
// state.
#include "greeter.hpp"

#include <berth.hpp>
#include <iostream>

BERTH_DELETE_FROM_ANY_HEAP // NOLINT(misc-new-delete-overloads)

    static void
    greet_all(const char *path) {
    berth::runtime runtime;
    berth::context plugin(runtime, berth::contained);
    plugin.load(path);
    auto greet = plugin.get<greet_function>("greet");
    berth::checkpoint start = plugin.save();
    for (const char *name : {"Ada", "Grace", "", "quit", "Edsger"})
        try {
            std::unique_ptr<greeting> answer = greet(name);
            std::cout << answer->number << ". " << answer->text << '\n';
        } catch (const berth::crashed &crash) {
            std::cout << "crashed with signal " << crash.signal() << '\n';
            plugin.restore(start);
        } catch (const berth::exited &exit) {
            std::cout << "exited with " << exit.code() << '\n';
        }
    greet.close();
    plugin.unload();
}

int main(int argc, char **argv) try {
    greet_all(argc > 1 ? argv[1] : "./libplugin.so");
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
