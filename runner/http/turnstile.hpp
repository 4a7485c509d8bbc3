#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include <weir/context.hpp>

namespace weir::http {

// Lets a few requests at a time use the database, so that most of its pool is left to consumers.
class Turnstile {
  public:
    // Throws codes::http_overloaded if the context ends before its turn.
    void pass(const Context& context, const std::function<void()>& work);

  private:
    std::mutex mutex_;
    std::condition_variable_any left_;
    std::size_t inside_ = 0;  // guarded by mutex_
};

}  // namespace weir::http
