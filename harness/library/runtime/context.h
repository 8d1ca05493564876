#pragma once

#include "harness/library/runtime/device.h"

// It never changes once it is open.
struct prefix_context {
  struct Found {
    const fuselab::library::Code* code;
    prefix_choice choice;
  };

  Found find(const fuselab::library::Request& request) const;

  std::shared_ptr<fuselab::library::Device> device;
  std::string key;
  // By the operator and the kind of case. A kind whose variants are all ruled out has an empty list.
  std::map<const fuselab::library::OperatorNames*,
           std::map<std::vector<double>, std::vector<fuselab::library::table::Offer>>>
      offers;
};
