// What run.c calls.
using System;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text;

namespace Berth;

static unsafe class Shim
{
    // For a program that hostfxr will run. All of this is compiled at every launch, so it is small.
    [UnmanagedCallersOnly]
    static void Attach(Bridge* bridge)
    {
        var container = new Container(*bridge);
        AssemblyLoadContext.Default.Resolving += container.FindAssembly;
        AssemblyLoadContext.Default.ResolvingUnmanagedDll += container.FindLibraryFor;
    }

    // Sets *handle once there is something to unload. Gives 0 if the program could not start.
    [UnmanagedCallersOnly]
    [System.Diagnostics.StackTraceHidden]
    static int Run(Bridge* bridge, nint* handle, int* exitCode)
    {
        Guest guest;
        try
        {
            guest = new Guest(*bridge);
            *handle = GCHandle.ToIntPtr(GCHandle.Alloc(guest));
            guest.Load();
        }
        catch (Exception failure)
        {
            bridge->Fail(failure.Message.TrimEnd());
            return 0;
        }
        *exitCode = guest.Run();
        return 1;
    }

    // Sets *handle once there is something to unload.
    [UnmanagedCallersOnly]
    static Answer Load(Bridge* bridge, nint* handle)
    {
        try
        {
            var guest = new Guest(*bridge);
            *handle = GCHandle.ToIntPtr(GCHandle.Alloc(guest));
            guest.LoadLibrary();
            return Answer.Found;
        }
        catch (Exception failure)
        {
            bridge->Fail(failure);
            return failure is System.IO.FileNotFoundException ? Answer.Declined : Answer.Failed;
        }
    }

    [UnmanagedCallersOnly]
    static Answer Symbol(nint handle, nint name, nint* address) =>
        ((Guest)GCHandle.FromIntPtr(handle).Target!).FindSymbol(Marshal.PtrToStringUTF8(name)!, out *address);

    // Gives 1, and frees the handle, if the program is gone; otherwise says what remains.
    [UnmanagedCallersOnly]
    static int Unload(nint handle, byte* remains, int size)
    {
        GCHandle guest = GCHandle.FromIntPtr(handle);
        string? holder = ((Guest)guest.Target!).TryUnload();
        if (holder == null)
        {
            guest.Free();
            return 1;
        }
        var room = new Span<byte>(remains, size - 1);
        Encoding.UTF8.GetEncoder().Convert(holder, room, true, out _, out int used, out _);
        remains[used] = 0;
        return 0;
    }
}
