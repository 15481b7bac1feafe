using System;

namespace Memwhy
{
    // A quantity that garbage inflates, and how far it may rise before a collection is worth trying.
    sealed class Level
    {
        const double Memory = 10;

        readonly long leastRise;
        long settled;  // After the last collection.
        long recentHighest;
        double forgetAt;

        public Level(long leastRise)
        {
            this.leastRise = leastRise;
        }

        public long Value { get; private set; }

        public bool IsHigh => Value - settled > Allowance;

        // After a collection: much of the rise is still there.
        public bool IsStillRaised => Value - settled > Allowance / 2;

        long Allowance => Math.Max(leastRise, settled / 4);

        public void Update(long value)
        {
            Value = value;
            recentHighest = Math.Max(recentHighest, value);
            if (Native.Now < forgetAt) return;
            // A job that has let go of much must not be allowed that much garbage.
            settled = Math.Min(settled, recentHighest);
            recentHighest = value;
            forgetAt = Native.Now + Memory;
        }

        public void Settle() => settled = Value;
    }
}
