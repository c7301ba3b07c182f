cmake_minimum_required(VERSION 3.25)
project(mini_unet LANGUAGES CXX)

find_package(toolkit REQUIRED)
toolkit_add_plugin(mini_unet SOURCES mini_unet.cpp)
