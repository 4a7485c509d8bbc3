#pragma once

#include <cstddef>
#include <functional>
#include <list>

#include <weir/limits.hpp>

namespace weir::http {

// Bodies up to this size have a budget of their own, so that they never wait behind large ones.
inline constexpr std::size_t small_body_bytes_max = 64 * limits::kib;

// Bounds the bytes of the request bodies in memory. A request reserves its body's size before it
// reads any, and waits in line if there is no room: its bytes stay with the client meanwhile.
// One thread only.
class BodyBudget {
  public:
    // A place in line, which becomes room for a body, until it is destroyed.
    class Reservation {
      public:
        // `on_granted` is called when the room is there, which may be at once. A body that is
        // larger than the budget takes all of it. Throws codes::http_overloaded if the line is
        // full.
        Reservation(BodyBudget& budget, std::size_t bytes, std::function<void()> on_granted);
        ~Reservation();
        Reservation(const Reservation&) = delete;
        Reservation& operator=(const Reservation&) = delete;

        [[nodiscard]] bool granted() const { return granted_; }

        // Once granted: gives back what a body of this size doesn't need.
        void shrink_to(std::size_t bytes);

      private:
        friend BodyBudget;

        BodyBudget& budget_;
        std::size_t bytes_;
        std::function<void()> on_granted_;
        bool granted_ = false;
        std::list<Reservation*>::iterator place_;
    };

    explicit BodyBudget(std::size_t bytes) : capacity_(bytes) {}

    // Grants nothing more, so that reservations can be destroyed without waking anyone.
    void close() { closed_ = true; }

  private:
    void grant_what_fits();

    const std::size_t capacity_;
    std::size_t granted_bytes_ = 0;
    std::size_t waiting_bytes_ = 0;
    std::list<Reservation*> line_;
    bool closed_ = false;
};

}  // namespace weir::http
