// What the unit tests share.
#pragma once

#include <memory>
#include <string_view>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "host/sketch.hpp"

namespace keel::test {

// See host/sketch.hpp for the form.
inline std::shared_ptr<host::Tree> sketch(std::string_view text) {
  return host::tree_from_sketch(text, host::Origin::directory).value();
}

// Checks a rapidcheck property on the same cases in every run.
template <class Property>
void check_property(Property property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 200;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters);
  if (result.template is<rc::detail::SuccessResult>()) return;
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  ADD_FAILURE() << message.str();
}

}  // namespace keel::test
