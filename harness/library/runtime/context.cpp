// Opens a device, and chooses variants for it.
#include "harness/library/runtime/context.h"

#include <set>

namespace fuselab::library {
namespace {

thread_local std::array<char, 4096> last_error{};

// A label, a phone's model or a CPU's name cannot be found out here. If only one device of the table can be
// this one, it is taken for it.
std::string key_for(const Device& device, const std::vector<Row>& rows) {
  std::set<std::string> possible;
  for (const Row& row : rows) {
    if (row.device == device.key) return device.key;
    const bool is_label = !row.device.starts_with(row.backend + ":");
    if (device.driver.empty() || (is_label && row.driver == device.driver) ||
        row.device.starts_with(device.key + " in ") || row.device.starts_with(device.key + " on CPUs "))
      possible.insert(row.device);
  }
  return possible.size() == 1 ? *possible.begin() : device.key;
}

fuselab_table::Options table_options(const prefix_options& stated, const Device& device) {
  fuselab_table::Options options{.driver = stated.driver != nullptr ? stated.driver : device.driver,
                                 .emulated = stated.emulated,
                                 .half_arithmetic = stated.half_arithmetic,
                                 .half_sums = stated.half_sums,
                                 .relaxed_accuracy = stated.relaxed_accuracy,
                                 .accuracy_ulp = stated.accuracy_ulp,
                                 .accuracy_abs = stated.accuracy_abs,
                                 .padding = stated.padding,
                                 .layouts = stated.layouts};
  if (stated.range_count > 0) required(stated.ranges, "ranges");
  for (const prefix_range& range : std::span(stated.ranges, stated.range_count)) {
    if (range.tensor != nullptr) {
      options.ranges[range.tensor] = {range.low, range.high};
    } else {
      options.lowest_input = range.low;
      options.highest_input = range.high;
    }
  }
  return options;
}

const Row& row_of(const table::Offer& offer) { return static_cast<const Row&>(*offer.entry); }

const Code& code_of(const table::Offer& offer) {
  return *(offer.is_fallback() ? row_of(offer).fallback_code : row_of(offer).best_code);
}

bool has_types(const table::Offer& offer, const Request& request) {
  for (std::size_t tensor = 0; tensor < request.tensors.size(); ++tensor) {
    const std::int32_t stated = request.tensors[tensor].dtype;
    if (stated != row_of(offer).request.tensors[tensor].dtype && stated != code_of(offer).dtypes[tensor])
      return false;
  }
  return true;
}

}  // namespace

prefix_status guarded(const std::function<void()>& work) noexcept {
  const auto fail = [](prefix_status status, const char* message) {
    last_error.at(std::string_view(message).copy(last_error.data(), last_error.size() - 1)) = 0;
    return status;
  };
  try {
    work();
    return PREFIX_OK;
  } catch (const Error& error) {
    return fail(error.status, error.what());
  } catch (const std::bad_alloc&) {
    return fail(PREFIX_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail(PREFIX_DEVICE_ERROR, error.what());
  }
}

void open(std::shared_ptr<Device> device, const std::vector<Row>& rows, const prefix_options* options,
          prefix_context** context) {
  required(context, "context") = nullptr;
  const prefix_options stated = options != nullptr ? *options : prefix_options{};
  const fuselab_table::Options accepted = table_options(stated, *device);
  auto opened = std::make_unique<prefix_context>();
  opened->key = stated.device != nullptr ? stated.device : key_for(*device, rows);
  for (const Row& row : rows) {
    std::vector<table::Offer>& offers = opened->offers[row.request.op][row.request.kind];
    if (row.tolerance_abs <= stated.tolerance_abs && row.tolerance_rel <= stated.tolerance_rel)
      table::add_offers(row, opened->key, accepted, false, offers);
    std::erase_if(offers, [&](const table::Offer& offer) {
      return !std::ranges::all_of(offer.variant->features,
                                  [&](const std::string& name) { return device->has(name); });
    });
  }
  opened->device = std::move(device);
  *context = opened.release();
}

void look_up(const prefix_context* context, const Request& request, prefix_choice* choice) {
  required(choice, "choice") = required(context, "context").find(request).choice;
}

}  // namespace fuselab::library

prefix_context::Found prefix_context::find(const fuselab::library::Request& request) const {
  using namespace fuselab::library;
  const auto none = [&](const char* cause) {
    return Error(PREFIX_NO_VARIANT, "no variant of " + request.op->name + " for " + key + ": " + cause);
  };
  const auto kinds = offers.find(request.op);
  if (kinds == offers.end()) throw none("the table has this operator only for another back end");
  const auto found = kinds->second.find(request.kind);
  if (found == kinds->second.end())
    throw none("no entry differs from these parameters only in its extents and quantization");
  if (found->second.empty())
    throw none("the entries are for another device, or need an option or a feature that is lacking");
  const auto serves = [&](const table::Offer& offer) {
    if (!has_types(offer, request)) return false;
    const Code& code = code_of(offer);
    const Values values(request, code);
    if (!code.is_defined(values)) refuse(request.op->name + " is not defined for these extents");
    return code.is_valid(values);
  };
  // Conditions cost more than ranking, and the first in rank nearly always serves.
  const table::Offer* best =
      table::best_offer(found->second, request.extents, [](const table::Offer&) { return true; });
  if (!serves(*best)) best = table::best_offer(found->second, request.extents, serves);
  if (best == nullptr) throw none("none was checked for such extents, types and quantization");
  const Code& code = code_of(*best);
  return {&code,
          {static_cast<prefix_match>(best->match(request.extents)), best->stale, best->variant->kernel,
           code.parameters, best->entry->device.c_str(), row_of(*best).case_id}};
}

const char* prefix_error() { return fuselab::library::last_error.data(); }

void prefix_close(prefix_context* context) { delete context; }
