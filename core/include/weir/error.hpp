#pragma once

#include <exception>
#include <memory>
#include <string>

#include <weir/code.hpp>
#include <weir/value.hpp>

namespace weir {

// What every Weir call throws. It never holds a payload or a secret.
class Error : public std::exception {
  public:
    // `problem` is a sentence for this occurrence. The fix starts as the code's own.
    Error(const Code& code, std::string problem, Object values = {});

    [[nodiscard]] Error with_fix(std::string fix) const;
    [[nodiscard]] Error with_cause(const Error& cause) const;

    [[nodiscard]] const Code& code() const { return *code_; }
    [[nodiscard]] bool is(const Code& code) const { return code_ == &code; }
    [[nodiscard]] bool transient() const { return code_->recovery == Recovery::transient; }
    [[nodiscard]] const std::string& problem() const { return problem_; }
    [[nodiscard]] const Object& values() const { return values_; }
    [[nodiscard]] const std::string& fix() const { return fix_; }
    [[nodiscard]] const Error* cause() const { return cause_.get(); }

    // The problem.
    [[nodiscard]] const char* what() const noexcept override;

    // An object of code, problem, recovery, values, fix and, if there is one, cause.
    [[nodiscard]] Value to_value() const;

  private:
    const Code* code_;
    std::string problem_;
    Object values_;
    std::string fix_;
    std::shared_ptr<const Error> cause_;
};

// Inside a catch block: the exception as an Error. A foreign one becomes codes::internal_error.
[[nodiscard]] Error current_error();

}  // namespace weir
