#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <typeindex>
#include <utility>
#include <variant>

#include "reference/tensor/tensor.h"

// The byte form of messages. Both ends are little-endian; a struct lists its members in fields().
namespace fuselab::wire {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr std::uint32_t kMagic = 0x4c455346;
inline constexpr std::uint64_t kLargestPayload = 1ULL << 37U;

struct Header {
  std::uint32_t magic = kMagic;
  std::uint32_t type = 0;
  std::uint64_t length = 0;

  void validate() const {
    if (magic != kMagic || length > kLargestPayload)
      throw Error("the stream holds something other than a frame");
  }
};

template <typename Value>
concept Plain = (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) && !std::is_same_v<Value, bool>;

// These take as few bytes as their value needs, seven bits in each.
template <typename Value>
concept Short = std::is_integral_v<Value> && sizeof(Value) >= 4;

template <typename Value, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

// For a struct that cannot list its members itself.
template <typename Value>
struct Fields {
  static void of(auto& self, auto& io) { Value::fields(self, io); }
};

template <typename Value>
concept Sequence = requires(Value value) { value.resize(0); };

// Values from this size on pass between the stream and their place without a copy, as tensors must.
inline constexpr std::size_t kBlockBytes = 64 << 10;

using Sink = std::function<void(std::span<const std::byte>)>;
// Fills the span, or throws.
using Source = std::function<void(std::span<std::byte>)>;

class Encoder {
 public:
  // With no sink it only measures.
  explicit Encoder(const Sink* sink) : sink_(sink) {}

  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  std::size_t size() const { return size_; }

  void append(const void* data, std::size_t length) {
    size_ += length;
    if (sink_ == nullptr) return;
    const std::span bytes(static_cast<const std::byte*>(data), length);
    if (length >= kBlockBytes) {
      flush();
      return (*sink_)(bytes);
    }
    held_.insert(held_.end(), bytes.begin(), bytes.end());
  }

  void flush() { (*sink_)(std::exchange(held_, {})); }

 private:
  template <typename Value>
  void put(const Value& value) {
    if constexpr (Short<Value>) {
      put_short(static_cast<std::int64_t>(value));
    } else if constexpr (Plain<Value> || std::is_same_v<Value, bool>) {
      append(&value, sizeof value);
    } else if constexpr (kIsA<Value, std::optional>) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (kIsA<Value, std::variant>) {
      put(value.index());
      std::visit(*this, value);
    } else if constexpr (kIsA<Value, std::shared_ptr>) {
      // 0 is null. What a frame has held before is only named by its number.
      const auto [entry, is_new] = shared_.try_emplace(value.get(), shared_.size());
      put(entry->second);
      if (is_new) put(*value);
    } else if constexpr (kIsA<Value, std::map>) {
      put(value.size());
      for (const auto& [key, element] : value) (*this)(key, element);
    } else if constexpr (Sequence<Value>) {
      put(value.size());
      if constexpr (Plain<typename Value::value_type> && !Short<typename Value::value_type>) {
        append(value.data(), value.size() * sizeof(typename Value::value_type));
      } else {
        for (const auto& element : value) put(element);
      }
    } else {
      Fields<Value>::of(value, *this);
    }
  }

  // The lowest bit is the sign.
  void put_short(std::int64_t value) {
    std::array<std::uint8_t, 10> bytes{};
    std::size_t length = 0;
    auto rest = static_cast<std::uint64_t>(value) << 1U ^ static_cast<std::uint64_t>(value >> 63);
    for (; rest >= 0x80; rest >>= 7U) bytes[length++] = static_cast<std::uint8_t>(rest | 0x80U);
    bytes[length++] = static_cast<std::uint8_t>(rest);
    append(bytes.data(), length);
  }

  std::map<const void*, std::size_t> shared_{{nullptr, 0}};
  const Sink* sink_;
  Bytes held_;
  std::size_t size_ = 0;
};

class Decoder {
 public:
  Decoder(const Source& source, std::uint64_t length) : source_(source), left_(length) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  bool at_end() const { return left_ == 0; }

  template <std::size_t Index = 0, typename Union>
  void get_alternative(std::uint64_t type, Union& value) {
    if constexpr (Index == std::variant_size_v<Union>) {
      throw Error("a frame has the unknown type " + std::to_string(type));
    } else {
      type == Index ? get(value.template emplace<Index>()) : get_alternative<Index + 1>(type, value);
    }
  }

 private:
  void take(void* data, std::size_t length) {
    if (length == 1 && !held_.empty()) {
      *static_cast<std::byte*>(data) = held_.front();
      held_ = held_.subspan(1);
      --left_;
      return;
    }
    if (length > left_) throw Error("a frame ends in the middle of a value");
    for (std::span bytes(static_cast<std::byte*>(data), length); !bytes.empty();) {
      if (held_.empty() && bytes.size() >= kBlockBytes) {
        left_ -= bytes.size();
        return source_(bytes);
      }
      if (held_.empty()) {
        block_.resize(std::min<std::uint64_t>(left_, kBlockBytes));
        source_(block_);
        held_ = block_;
      }
      const std::size_t part = std::min(bytes.size(), held_.size());
      std::memcpy(bytes.data(), held_.data(), part);
      bytes = bytes.subspan(part);
      held_ = held_.subspan(part);
      left_ -= part;
    }
  }

  template <Sequence Values>
  void get_sequence(Values& values) {
    using Element = typename Values::value_type;
    std::uint64_t count = 0;
    get(count);
    constexpr bool kIsRaw = Plain<Element> && !Short<Element>;
    if (count > left_ / (kIsRaw ? sizeof(Element) : 1)) throw Error("a list is longer than its frame");
    if constexpr (kIsRaw) {
      values.resize(count);
      take(values.data(), count * sizeof(Element));
    } else {
      while (values.size() < count) get(values.emplace_back());
    }
  }

  template <typename Value>
  Value next() {
    Value value{};
    get(value);
    return value;
  }

  std::int64_t get_short() {
    std::uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = next<std::uint8_t>();
      bits |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return static_cast<std::int64_t>(bits >> 1U ^ -(bits & 1U));
    }
    throw Error("a frame has a number of over 64 bits");
  }

  template <typename Value>
  void get_shared(std::shared_ptr<const Value>& value) {
    const auto number = next<std::uint64_t>();
    if (number == shared_.size() + 1) {
      const auto made = std::make_shared<Value>();
      shared_.emplace_back(typeid(Value), made);
      get(*made);
    }
    if (number > shared_.size() || (number > 0 && shared_[number - 1].first != typeid(Value)))
      throw Error("a frame refers to a value that it does not hold");
    value = number > 0 ? std::static_pointer_cast<const Value>(shared_[number - 1].second) : nullptr;
  }

  template <typename Value>
  void get(Value& value) {
    if constexpr (Short<Value>) {
      value = static_cast<Value>(get_short());
    } else if constexpr (kIsA<Value, std::optional>) {
      if (next<bool>()) get(value.emplace());
    } else if constexpr (kIsA<Value, std::variant>) {
      get_alternative(next<std::uint64_t>(), value);
    } else if constexpr (kIsA<Value, std::shared_ptr>) {
      get_shared(value);
    } else if constexpr (kIsA<Value, std::map>) {
      for (auto count = next<std::uint64_t>(); count > 0; --count)
        get(value[next<typename Value::key_type>()]);
    } else if constexpr (std::is_same_v<Value, bool>) {
      std::uint8_t byte = 0;
      get(byte);
      value = byte != 0;
    } else if constexpr (Plain<Value>) {
      take(&value, sizeof value);
      if constexpr (std::is_same_v<Value, DType>) {
        if (!is_valid(value)) throw Error("a frame names an unknown data type");
      }
    } else if constexpr (Sequence<Value>) {
      get_sequence(value);
    } else {
      Fields<Value>::of(value, *this);
    }
  }

  std::vector<std::pair<std::type_index, std::shared_ptr<const void>>> shared_;
  const Source& source_;
  // Of the frame, the bytes that are held included.
  std::uint64_t left_;
  Bytes block_;
  std::span<const std::byte> held_;
};

template <typename Message, typename... Messages>
constexpr std::uint32_t type_of(const std::variant<Messages...>* /*family*/) {
  std::uint32_t index = 0;
  static_cast<void>(((std::is_same_v<Message, Messages> || (++index, false)) || ...));
  return index;
}

// A whole frame: the header, then the message, which is one of the variant `Family`.
template <typename Union, typename Message>
void send(const Message& message, const Sink& sink) {
  constexpr std::uint32_t kType = type_of<Message>(static_cast<const Union*>(nullptr));
  static_assert(kType < std::variant_size_v<Union>);
  Encoder measure(nullptr);
  measure(message);
  const Header header{kMagic, kType, measure.size()};
  Encoder writer(&sink);
  writer.append(&header, sizeof header);
  writer(message);
  writer.flush();
}

template <typename Union>
Union decode(std::uint32_t type, Decoder& decoder) {
  Union message;
  decoder.get_alternative(type, message);
  if (!decoder.at_end()) throw Error("a frame is longer than its message");
  return message;
}

// Reads one frame, and nothing past it.
template <typename Union>
Union receive(const Source& source) {
  Header header;
  source(std::as_writable_bytes(std::span(&header, 1)));
  header.validate();
  Decoder decoder(source, header.length);
  return decode<Union>(header.type, decoder);
}

}  // namespace fuselab::wire
