cmake_minimum_required(VERSION 3.24)
project(faultgraph VERSION ${SKBUILD_PROJECT_VERSION} LANGUAGES CXX)

# Without this file a clone named faultgraph would shadow the installed package.
file(WRITE ${CMAKE_BINARY_DIR}/__init__.py "__version__ = \"${PROJECT_VERSION}\"\n")
file(WRITE ${CMAKE_BINARY_DIR}/py.typed "")
install(FILES ${CMAKE_BINARY_DIR}/__init__.py ${CMAKE_BINARY_DIR}/py.typed DESTINATION faultgraph)
