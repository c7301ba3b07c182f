#include "host/manifest/elf.hpp"

#include <cstring>
#include <vector>

#include <elf.h>
#include <fcntl.h>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

void require_within(const File& file, uint64_t offset, uint64_t length) {
  const uint64_t size = file.size();
  if (offset > size || length > size - offset) {
    throw InputError("the file is truncated at {} bytes; copy or build it again", size);
  }
}

template <class T>
std::vector<T> read_array(const File& file, uint64_t offset, uint64_t count) {
  require_within(file, offset, count * sizeof(T));
  std::vector<T> items(count);
  file.read(offset, items.data(), count * sizeof(T));
  return items;
}

std::string contents(const File& file, const Elf64_Shdr& section) {
  const std::vector<char> bytes = read_array<char>(file, section.sh_offset, section.sh_size);
  return {bytes.begin(), bytes.end()};
}

/// The names of those entries of a dynamic table for which `name_of` gives an offset.
template <class Entry, class NameOf>
Strings names_in(const fs::path& library, std::string_view table, const NameOf& name_of) {
  const std::string entries = read_elf_section(library, table);
  const std::string names = read_elf_section(library, ".dynstr");
  Strings found;
  for (size_t at = 0; at + sizeof(Entry) <= entries.size(); at += sizeof(Entry)) {
    Entry entry{};
    std::memcpy(&entry, entries.data() + at, sizeof(entry));
    if (const uint64_t offset = name_of(entry); offset != 0 && offset < names.size())
      found.emplace_back(names.c_str() + offset);
  }
  return found;
}

}  // namespace

std::string read_elf_section(const fs::path& library, std::string_view section) {
  const File file(library, O_RDONLY);
  if (std::memcmp(read_array<char>(file, 0, SELFMAG).data(), ELFMAG, SELFMAG) != 0) {
    throw InputError("it is not a shared library");
  }
  const Elf64_Ehdr header = read_array<Elf64_Ehdr>(file, 0, 1).front();
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      header.e_type != ET_DYN) {
    throw InputError("it is not a 64-bit little-endian shared library");
  }
  for (const Elf64_Phdr& segment : read_array<Elf64_Phdr>(file, header.e_phoff, header.e_phnum)) {
    if (segment.p_type == PT_LOAD) require_within(file, segment.p_offset, segment.p_filesz);
  }
  const auto sections = read_array<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
  if (header.e_shstrndx < sections.size()) {
    const std::string names = contents(file, sections[header.e_shstrndx]);
    for (const Elf64_Shdr& candidate : sections) {
      if (candidate.sh_name < names.size() && names.c_str() + candidate.sh_name == section) {
        return contents(file, candidate);
      }
    }
  }
  throw InputError("it has no {} section; a plugin embeds its manifest with TK_MANIFEST", section);
}

Strings exported_symbols(const fs::path& library) {
  return names_in<Elf64_Sym>(library, ".dynsym", [](const Elf64_Sym& symbol) {
    // An absolute symbol only names a version.
    const bool defined = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
    return defined && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL ? symbol.st_name : 0;
  });
}

Strings needed_libraries(const fs::path& library) {
  return names_in<Elf64_Dyn>(library, ".dynamic", [](const Elf64_Dyn& entry) {
    return entry.d_tag == DT_NEEDED ? entry.d_un.d_val : 0;
  });
}

}  // namespace toolkit
