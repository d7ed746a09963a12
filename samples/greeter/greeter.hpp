// What the host and its plugin agree on.
#ifndef GREETER_HPP
#define GREETER_HPP

#include <memory>
#include <string>

struct greeting {
    std::string text;
    int number;
};

using greet_function = std::unique_ptr<greeting>(const std::string &name);

#endif
