// A plugin with a global, and two ways to end a process.
#include "greeter.hpp"

#include <cstdlib>

// The label gives it a plain name for the host to ask for.
greet_function greet __asm__("greet");

std::unique_ptr<greeting> greet(const std::string &name) {
    static int count;
    if (name == "quit")
        std::exit(3);
    std::string initial(1, name.at(0)); // nobody catches this
    return std::make_unique<greeting>(
        greeting{"Hello, " + name + ", or " + initial + " for short", ++count});
}
