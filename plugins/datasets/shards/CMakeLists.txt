find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)
toolkit_add_plugin(shards SOURCES index.cpp sample.cpp shards.cpp
  LIBRARIES plugin_common LibArchive::LibArchive nlohmann_json::nlohmann_json "${XXHASH_LIBRARY}" ZLIB::ZLIB)
