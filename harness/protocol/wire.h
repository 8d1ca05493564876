#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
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
concept Plain = (std::is_arithmetic_v<Value> || std::is_enum_v<Value>)&&!std::is_same_v<Value, bool>;

template <typename Value>
concept Sequence = requires(Value value) { value.resize(0); };

class Encoder {
 public:
  // With no destination it only measures.
  explicit Encoder(std::byte* destination) : destination_(destination) {}

  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }
  std::size_t size() const { return size_; }

 private:
  void append(const void* data, std::size_t length) {
    if (destination_ != nullptr && length > 0) std::memcpy(destination_ + size_, data, length);
    size_ += length;
  }

  template <typename Value>
  void put(const Value& value) {
    if constexpr (Plain<Value> || std::is_same_v<Value, bool>) {
      append(&value, sizeof value);
    } else if constexpr (Sequence<Value>) {
      put(static_cast<std::uint64_t>(value.size()));
      if constexpr (Plain<typename Value::value_type>) {
        append(value.data(), value.size() * sizeof(typename Value::value_type));
      } else {
        for (const auto& element : value) put(element);
      }
    } else {
      Value::fields(value, *this);
    }
  }

  std::byte* destination_;
  std::size_t size_ = 0;
};

class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> payload) : rest_(payload) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  bool at_end() const { return rest_.empty(); }

 private:
  void take(void* data, std::size_t length) {
    if (length > rest_.size()) throw Error("a frame ends in the middle of a value");
    if (length > 0) std::memcpy(data, rest_.data(), length);
    rest_ = rest_.subspan(length);
  }

  template <Sequence Values>
  void get_sequence(Values& values) {
    using Element = typename Values::value_type;
    std::uint64_t count = 0;
    get(count);
    if (count > rest_.size() / (Plain<Element> ? sizeof(Element) : 1))
      throw Error("a list is longer than its frame");
    if constexpr (Plain<Element>) {
      values.resize(count);
      take(values.data(), count * sizeof(Element));
    } else {
      while (values.size() < count) get(values.emplace_back());
    }
  }

  template <typename Value>
  void get(Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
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
      Value::fields(value, *this);
    }
  }

  std::span<const std::byte> rest_;
};

template <typename Message, typename... Messages>
constexpr std::uint32_t type_of(const std::variant<Messages...>* /*family*/) {
  std::uint32_t index = 0;
  static_cast<void>(((std::is_same_v<Message, Messages> || (++index, false)) || ...));
  return index;
}

// A whole frame: the header, then the message, which is one of the variant `Family`.
template <typename Family, typename Message>
Bytes encode(const Message& message) {
  constexpr std::uint32_t kType = type_of<Message>(static_cast<const Family*>(nullptr));
  static_assert(kType < std::variant_size_v<Family>);
  Encoder measure(nullptr);
  measure(message);
  const Header header{kMagic, kType, measure.size()};
  Bytes frame(sizeof header + measure.size());
  std::memcpy(frame.data(), &header, sizeof header);
  Encoder writer(frame.data() + sizeof header);
  writer(message);
  return frame;
}

template <typename Family, std::size_t Index = 0>
Family decode(std::uint32_t type, std::span<const std::byte> payload) {
  if constexpr (Index == std::variant_size_v<Family>) {
    throw Error("a frame has the unknown type " + std::to_string(type));
  } else {
    if (type != Index) return decode<Family, Index + 1>(type, payload);
    Family message(std::in_place_index<Index>);
    Decoder decoder(payload);
    decoder(std::get<Index>(message));
    if (!decoder.at_end()) throw Error("a frame is longer than its message");
    return message;
  }
}

// Reads one frame through `fill`, which fills a span or throws.
template <typename Family, typename Fill>
Family receive(const Fill& fill) {
  Header header;
  fill(std::as_writable_bytes(std::span(&header, 1)));
  header.validate();
  Bytes payload(header.length);
  fill(std::span(payload));
  return decode<Family>(header.type, payload);
}

}  // namespace fuselab::wire
