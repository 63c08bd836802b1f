// A C++ method whose time is all in a call that the compiler inlined.
#include "spend.h"

namespace geometry
{

static inline __attribute__((always_inline)) double shrink(double side)
{
    return 3 / (3 / (side + 1) + 1); // @inlined
}

template <typename Number> struct Square {
    Number side;

    WHOLE void settle(int batch)
    {
        SPEND(0.3, batch)
        {
            side = shrink(side); // @call
        }
    }
};

} // namespace geometry

int main()
{
    geometry::Square<double> square{2};
    square.settle(100000);
    return square.side < 0;
}
