// Seeing that an unloaded context has really been collected.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.ConstrainedExecution;
using System.Threading;

namespace Berth;

sealed class Collector(GuestContext context)
{
    // A context goes in stages, each of which takes a collection and its finalizers.
    const int Rounds = 4;
    const int FinalizerPatienceMs = 2000;
    // berth may ask every few milliseconds for ever, and a collection stops the whole runtime.
    const int RestPerEffort = 10;

    static ManualResetEventSlim? overdue; // while it is not set, another collection is no use

    readonly WeakReference weak = new(context, trackResurrection: true);
    long nextAttempt;

    public bool FinalizerIsStuck { get; private set; }

    public bool TryCollect()
    {
        long start = Stopwatch.GetTimestamp();
        if (weak.IsAlive && start >= nextAttempt && !Collect())
        {
            ClearCaches();
            Collect();
            long end = Stopwatch.GetTimestamp();
            nextAttempt = end + Math.Min((end - start) * RestPerEffort, Stopwatch.Frequency / 4);
        }
        return !weak.IsAlive;
    }

    // Not inlined, so that no reference stays behind in the frame that collects.
    [MethodImpl(MethodImplOptions.NoInlining)]
    void ClearCaches()
    {
        if (weak.Target is GuestContext held)
            Caches.Forget(held);
    }

    bool Collect()
    {
        for (int round = 0; round < Rounds && weak.IsAlive; round++)
            if (FinalizerIsStuck = !CollectAndFinalize())
                break;
        return !weak.IsAlive;
    }

    // GC.WaitForPendingFinalizers would wait for ever on a finalizer that does.
    static bool CollectAndFinalize()
    {
        if (overdue is { IsSet: false })
            return false;
        var finalized = new ManualResetEventSlim(false, spinCount: 0);
        Sentinel.Drop(finalized);
        GC.Collect();
        if (!finalized.Wait(FinalizerPatienceMs))
            overdue = finalized;
        return finalized.IsSet;
    }

    // Critical finalizers run after the ordinary ones of the same collection.
    sealed class Sentinel(ManualResetEventSlim finalized) : CriticalFinalizerObject
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public static void Drop(ManualResetEventSlim finalized) => _ = new Sentinel(finalized);

        ~Sentinel() => finalized.Set();
    }
}
