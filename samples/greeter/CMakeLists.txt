# cmake -S samples/greeter -B greeter && cmake --build greeter && greeter/host greeter/libplugin.so
cmake_minimum_required(VERSION 3.16)
project(greeter CXX)

find_package(berth 1.2 REQUIRED)

add_library(plugin MODULE plugin.cpp)
add_executable(host host.cpp)
target_link_libraries(host berth::berth)
