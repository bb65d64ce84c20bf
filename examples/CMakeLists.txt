# cmake -S . -B out && cmake --build out && out/choose model.onnx
cmake_minimum_required(VERSION 3.13)
project(accel-probe-examples C CXX)

find_package(accel-probe 0.1 REQUIRED COMPONENTS static)

add_executable(choose choose.c)
target_link_libraries(choose PRIVATE accel-probe::accel-probe)

add_executable(rank rank.cpp)
target_compile_features(rank PRIVATE cxx_std_11)
target_link_libraries(rank PRIVATE accel-probe::static)
# A program with the static library looks for the worker beside itself, then where it was installed.
add_custom_command(TARGET rank POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_FILE:accel-probe::worker>" "$<TARGET_FILE_DIR:rank>"
  VERBATIM)
