cmake_minimum_required(VERSION 3.22)
project(card LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)

find_package(ebb REQUIRED)
ebb_add_plugin(ebb_card device.c kernels.c)
