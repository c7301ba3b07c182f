#include "host/base/unicode.hpp"

#include <cstdlib>
#include <memory>

#include <boost/algorithm/string/replace.hpp>
#include <utf8proc.h>

namespace toolkit {

std::string composed(const std::string& name) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> bytes(
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())), std::free);
  if (!bytes) return name;
  return boost::replace_all_copy(std::string(reinterpret_cast<const char*>(bytes.get())), "\u00A0",
                                 " ");
}

}  // namespace toolkit
