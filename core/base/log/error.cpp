#include <weir/codes.hpp>
#include <weir/error.hpp>

namespace weir {

Error::Error(const Code& code, std::string problem, Object values)
    : code_(&code), problem_(std::move(problem)), values_(std::move(values)), fix_(code.fix) {}

Error Error::with_fix(std::string fix) const {
    Error changed = *this;
    changed.fix_ = std::move(fix);
    return changed;
}

Error Error::with_cause(const Error& cause) const {
    Error changed = *this;
    changed.cause_ = std::make_shared<const Error>(cause);
    return changed;
}

const char* Error::what() const noexcept { return problem_.c_str(); }

Value Error::to_value() const {
    Object object{{"code", code_->id},
                  {"problem", problem_},
                  {"recovery", to_string(code_->recovery)},
                  {"values", values_},
                  {"fix", fix_}};
    if (cause_) {
        object.push_back({"cause", cause_->to_value()});
    }
    return object;
}

Error current_error() {
    try {
        throw;
    } catch (const Error& error) {
        return error;
    } catch (const std::exception& error) {
        return {codes::internal_error, error.what()};
    } catch (...) {
        return {codes::internal_error, "an exception of an unknown type was thrown"};
    }
}

}  // namespace weir
