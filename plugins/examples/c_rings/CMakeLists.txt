cmake_minimum_required(VERSION 3.25)
project(c_rings LANGUAGES C)

find_package(toolkit REQUIRED)
toolkit_add_plugin(c_rings SOURCES plugin.c rings.c weighted_bce.c)
