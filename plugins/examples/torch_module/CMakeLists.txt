cmake_minimum_required(VERSION 3.25)
project(torch_module LANGUAGES CXX)

find_package(toolkit REQUIRED)
toolkit_add_plugin(torch_module SOURCES torch_module.cpp LIBTORCH)
