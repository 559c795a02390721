#include "formats/hdf5/helper/listing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "formats/support/builder.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats::hdf5 {
namespace {

constexpr uint64_t kMostInlineBytes = 16384;

std::string member_name(hid_t type, int index) {
  const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, index),
                                                             H5free_memory);
  return name ? name.get() : "";
}

std::string python_string(const std::string& text) {
  std::string quoted = "'";
  for (const char letter : text) {
    if (letter == '\'' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + "'";
}

struct NumpyDescription {
  std::string type;
  Shape shape;  // of an element that is an array itself
};

NumpyDescription describe_type(hid_t type);

std::string describe_record(hid_t type) {
  std::map<size_t, int> by_offset;
  const int members = checked(H5Tget_nmembers(type));
  for (int i = 0; i < members; ++i) by_offset[H5Tget_member_offset(type, i)] = i;
  std::string text = "[";
  size_t end = 0;
  for (const auto& [offset, index] : by_offset) {
    const Handle member(H5Tget_member_type(type, index));
    const NumpyDescription field = describe_type(member);
    text += fmt::format("('', '|V{}'), ({}, {}, [{}]), ", offset - end,
                        python_string(member_name(type, index)), field.type,
                        fmt::join(field.shape, ","));
    end = offset + H5Tget_size(member);
  }
  return text + fmt::format("('', '|V{}')]", H5Tget_size(type) - end);
}

// As h5py reads it: booleans are an enumeration, and complex numbers a record of "r" and "i".
NumpyDescription describe_type(hid_t type) {
  const auto code = [&](char kind, hid_t number) -> NumpyDescription {
    return {fmt::format("'{}{}{}'", H5Tget_order(number) == H5T_ORDER_BE ? '>' : '<', kind,
                        H5Tget_size(type))};
  };
  const auto members_are = [&](std::string_view first, std::string_view second) {
    return H5Tget_nmembers(type) == 2 && member_name(type, 0) == first &&
           member_name(type, 1) == second;
  };
  switch (H5Tget_class(type)) {
    case H5T_INTEGER:
      return code(H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', type);
    case H5T_BITFIELD:
      return code('u', type);
    case H5T_FLOAT:
      if (H5Tget_size(type) == 1) return {H5Tget_ebias(type) == 7 ? "'float8_e4m3fn'" : "'<f1'"};
      return code(H5Tget_size(type) == 2 && H5Tget_ebias(type) == 127 ? 'V' : 'f', type);
    case H5T_OPAQUE:
      return code('V', H5T_STD_U8LE);
    case H5T_ENUM:
      if (members_are("FALSE", "TRUE") && H5Tget_size(type) == 1) return {"'|b1'"};
      return describe_type(Handle(H5Tget_super(type)));
    case H5T_COMPOUND:
      if (members_are("r", "i") && H5Tget_member_class(type, 0) == H5T_FLOAT) {
        return code('c', Handle(H5Tget_member_type(type, 0)));
      }
      return {describe_record(type)};
    case H5T_ARRAY: {
      std::array<hsize_t, H5S_MAX_RANK> extents{};
      const int axes = checked(H5Tget_array_dims2(type, extents.data()));
      NumpyDescription inner = describe_type(Handle(H5Tget_super(type)));
      inner.shape.insert(inner.shape.begin(), extents.begin(), extents.begin() + axes);
      return inner;
    }
    case H5T_STRING:
      if (H5Tis_variable_str(type) <= 0) return code('S', H5T_STD_U8LE);
      [[fallthrough]];
    default:
      throw Undecodable("it holds references, times, or values of varying length");
  }
}

// Elements that are arrays become a record of one field, so that an element stays what the library
// counts as one.
std::string npy_header(hid_t type, const Shape& shape) {
  NumpyDescription element = describe_type(type);
  if (!element.shape.empty()) {
    element.type =
        fmt::format("[('values', {}, [{}])]", element.type, fmt::join(element.shape, ","));
  }
  return fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': [{}]}}", element.type,
                     fmt::join(shape, ","));
}

using ReadAll = std::function<herr_t(void* buffer)>;

std::string read_bytes(hid_t type, const Shape& shape, const ReadAll& read) {
  const uint64_t size = checked_product(element_count(shape), H5Tget_size(type));
  check_header_size(size);
  std::string bytes(size, '\0');
  if (size > 0) checked(read(bytes.data()));
  return bytes;
}

std::string read_strings(hid_t type, const Shape& shape, const ReadAll& read) {
  const std::string pointers = read_bytes(type, shape, read);
  std::vector<std::string> strings;
  for (size_t at = 0; at + sizeof(char*) <= pointers.size(); at += sizeof(char*)) {
    char* string = load<char*>(&pointers[at]);
    strings.emplace_back(string != nullptr ? string : "");
    H5free_memory(string);
  }
  return fmt::format("{}", fmt::join(strings, ", "));
}

void check_storage(hid_t creation) {
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0) {
    throw Undecodable("its values lie in other files, which are not opened");
  }
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    if (H5Zfilter_avail(filter) <= 0) {
      throw Undecodable(fmt::format("it needs the HDF5 plugin for filter {}", filter));
    }
  }
}

template <typename Info>
herr_t collect_name(hid_t /*object*/, const char* name, const Info* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

class Lister {
 public:
  Lister(hid_t file, const Channel& channel) : channel_(channel) {
    checked(H5Pget_userblock(Handle(H5Fget_create_plist(file)), &user_block_));
    H5F_info2_t info{};
    checked(H5Fget_info2(file, &info));
    has_checksums_ = info.super.version >= 2;
  }

  void link(hid_t parent, const std::string& name, const std::string& path) try {
    check_limit(++objects_, kMostEntries, "objects");
    H5G_stat_t status{};
    if (H5Gget_objinfo(parent, name.c_str(), false, &status) >= 0 && status.type == H5G_UDLINK) {
      throw Undecodable("it is a link to another file, which is not opened");
    }
    const bool is_soft_link = status.type == H5G_LINK;
    const Handle access(H5Pcreate(H5P_LINK_ACCESS));
    checked(H5Pset_elink_cb(access, refuse_external_link, nullptr));
    const hid_t id = H5Oopen(parent, name.c_str(), access);
    if (id < 0) check_format_is_known();
    if (id < 0 && is_soft_link) throw Undecodable("it is a link to nothing in this file");
    const Handle object(id);
    if (H5Iget_type(object) == H5I_DATASET) dataset(object, path);
    if (H5Iget_type(object) == H5I_GROUP) group(object, path);
  } catch (const Undecodable& reason) {
    channel_.send({Topic::kUnreadable, {path, reason.what()}});
  }

 private:
  static herr_t refuse_external_link(const char*, const char*, const char*, const char*, unsigned*,
                                     hid_t, void*) {
    return -1;
  }

  // After a call has failed.
  void check_format_is_known() const {
    if (!has_checksums_ || !has_met_newer_format()) return;
    throw Undecodable(fmt::format(
        "it is in a newer HDF5 format than the library of this build, {}.{}, can read; save it "
        "with libver=(\"v110\", \"v110\"), or build traindiff with a newer HDF5",
        H5_VERS_MAJOR, H5_VERS_MINOR));
  }

  void group(hid_t id, const std::string& path) {
    H5G_stat_t status{};
    checked(H5Gget_objinfo(id, ".", true, &status));
    if (std::find(ancestors_.begin(), ancestors_.end(), status.objno[0]) != ancestors_.end())
      return;
    ancestors_.push_back(status.objno[0]);
    check_nesting(ancestors_.size());
    attributes(id, path);
    std::vector<std::string> names;
    checked(H5Literate(id, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name, &names));
    for (const std::string& name : names) link(id, name, path + "/" + name);
    ancestors_.pop_back();
  }

  void dataset(hid_t id, const std::string& path) {
    attributes(id, path);
    const Handle type(H5Dget_type(id));
    const Handle space(H5Dget_space(id));
    check_storage(Handle(H5Dget_create_plist(id)));
    if (H5Sget_simple_extent_type(space) == H5S_NULL) return channel_.send({Topic::kText, {path}});
    const Shape shape = shape_of_space(space);
    const auto read = [&](void* buffer) {
      return H5Dread(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer);
    };
    if (H5Tis_variable_str(type) > 0) {
      return channel_.send({Topic::kText, {path, read_strings(type, shape, read)}});
    }
    const std::string header = npy_header(type, shape);
    // Versions of the library disagree on whether offsets count the user's block.
    if (const haddr_t offset = H5Dget_offset(id); offset != HADDR_UNDEF && user_block_ == 0) {
      channel_.send({Topic::kInFile, {path, header, std::to_string(offset)}});
    } else if (checked_product(element_count(shape), H5Tget_size(type)) <= kMostInlineBytes) {
      channel_.send({Topic::kInline, {path, header, read_bytes(type, shape, read)}});
    } else {
      channel_.send({Topic::kOnRequest, {path, header}});
    }
  }

  void attributes(hid_t object, const std::string& path) {
    std::vector<std::string> names;
    if (H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name, &names) < 0) {
      check_format_is_known();
      throw_library_error();
    }
    for (const std::string& name : names) {
      const Handle id(H5Aopen(object, name.c_str(), H5P_DEFAULT));
      const Handle type(H5Aget_type(id));
      const Handle space(H5Aget_space(id));
      // References, such as those to dimension scales, are addresses and say nothing.
      if (H5Sget_simple_extent_npoints(space) <= 0 || H5Tdetect_class(type, H5T_REFERENCE) > 0)
        continue;
      const Shape shape = shape_of_space(space);
      const auto read = [&](void* buffer) { return H5Aread(id, type, buffer); };
      if (H5Tis_variable_str(type) > 0) {
        channel_.send({Topic::kText, {path + "/" + name, read_strings(type, shape, read)}});
      } else {
        const std::string header = npy_header(type, shape);
        channel_.send(
            {Topic::kAttribute, {path + "/" + name, header, read_bytes(type, shape, read)}});
      }
    }
  }

  const Channel& channel_;
  hsize_t user_block_ = 0;
  bool has_checksums_ = false;
  std::vector<uint64_t> ancestors_;
  uint64_t objects_ = 0;
};

}  // namespace

void send_listing(hid_t file, const Channel& channel) {
  Lister(file, channel).link(file, "/", "");
  channel.send({Topic::kListed});
}

Shape shape_of_space(hid_t space) {
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int axes = checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  Shape shape(extents.begin(), extents.begin() + axes);
  checked_element_count(shape);
  return shape;
}

}  // namespace traindiff::formats::hdf5
