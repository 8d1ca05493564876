#pragma once

#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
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

 private:
  void take(void* data, std::size_t length) {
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
    if (count > left_ / (Plain<Element> ? sizeof(Element) : 1))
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

template <typename Union, std::size_t Index = 0>
Union decode(std::uint32_t type, Decoder& decoder) {
  if constexpr (Index == std::variant_size_v<Union>) {
    throw Error("a frame has the unknown type " + std::to_string(type));
  } else {
    if (type != Index) return decode<Union, Index + 1>(type, decoder);
    Union message(std::in_place_index<Index>);
    decoder(std::get<Index>(message));
    if (!decoder.at_end()) throw Error("a frame is longer than its message");
    return message;
  }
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
