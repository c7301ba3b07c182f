cmake_minimum_required(VERSION 3.25)
project(detect LANGUAGES CXX)

find_package(toolkit REQUIRED)
foreach(program detect track)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE toolkit::toolkit)
endforeach()
